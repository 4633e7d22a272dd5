// `myna imatrix`: measures an importance matrix on a text, and merges or converts such files.
#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/quality/chunks.h"
#include "model/weights/input_probes.h"

namespace myna {
namespace {

/// A step keeps the inputs of every matrix for each of its tokens.
constexpr int probed_batch_tokens = 128;

ImportanceMatrix measure_importance(const quality::ChunkFlags& flags) {
  LoadedModel loaded = flags.engine.load(flags.model);
  const quality::Chunks chunks = flags.read_text(loaded);
  quality::check_chunks(chunks, loaded);
  const InputProbes probes(loaded.model.program);
  EngineOptions options = quality::chunk_engine_options(flags.engine, chunks);
  const std::unique_ptr<Device> device = flags.engine.open_devices(loaded.model, options);
  Runner runner(loaded.model, *device, options);

  ImportanceMatrix matrix{.datasets = {std::filesystem::path(flags.text_file).filename().string()},
                          .chunk_count = chunks.count(),
                          .chunk_size = chunks.length};
  for (int chunk = 0; chunk < chunks.count(); ++chunk) {
    const std::vector<Token> tokens = quality::with_begin_token(chunks[chunk], loaded);
    SequenceState state = runner.new_sequence();
    for (std::span rest(tokens); !rest.empty();) {
      const Piece piece{&state,
                        rest.first(std::min<size_t>(rest.size(), runner.limits().max_tokens)), 0};
      probes.record(runner.advance({&piece, 1}), matrix);
      rest = rest.subspan(piece.tokens.size());
    }
    log(LogLevel::Info, "chunk {} of {}", chunk + 1, chunks.count());
  }
  return matrix;
}

void warn_of_idle_experts(const ImportanceMatrix& matrix) {
  int64_t idle = 0;
  for (const auto& entry : matrix.entries)
    idle += std::count(entry.second.counts.begin(), entry.second.counts.end(), 0.F);
  if (idle > 0)
    log(LogLevel::Warning,
        "{} matrices of experts met no token; a longer or more varied text would reach them", idle);
}

}  // namespace

int imatrix_command(CommandLine& line) {
  quality::ChunkFlags flags;
  std::string output = "imatrix.gguf", form = "gguf";
  std::vector<std::string> earlier_files;
  flags.engine.options.batch_tokens = probed_batch_tokens;
  flags.declare(line);
  line.option("--chunk, --from-chunk N", flags.first_chunk, "Start at this chunk (default: 0)");
  line.flag("--parse-special", flags.parses_special,
            "Read names of special tokens as those tokens");
  line.heading("Files");
  line.option("-o, --output, --output-file FILE", output,
              "The file to write (default: imatrix.gguf)");
  line.option("--output-format FORM", form, "gguf (default) or dat, llama.cpp's older form");
  line.option("--in-file FILE", earlier_files, "Add an earlier importance matrix; needs no model");
  line.heading("");
  for (const char* always_so : {"--process-output", "--no-ppl"})
    line.on_flag(
        always_so, [] {}, "");
  line.parse();
  require(form == "gguf" || form == "dat", "--output-format: expected gguf or dat, not \"{}\"",
          form);
  require(!flags.text_file.empty() || !earlier_files.empty(),
          "give a text with -f, or files to merge with --in-file");
  for (const std::string& input : {flags.model.name, flags.text_file}) {
    std::error_code absent;
    require(!std::filesystem::equivalent(input, output, absent),
            "{} is an input: choose another name for the output", output);
  }

  ImportanceMatrix matrix;
  for (const std::string& list : earlier_files) {
    for (const std::string& path : split_list(list)) matrix.add(read_importance(path));
  }
  if (!flags.text_file.empty()) matrix.add(measure_importance(flags));
  warn_of_idle_experts(matrix);
  write_importance(output, matrix, form == "gguf" ? ImportanceForm::Gguf : ImportanceForm::Legacy);
  fmt::print("{}\n", output);
  return 0;
}

}  // namespace myna
