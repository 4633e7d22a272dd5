// `myna perplexity`: scores a text as llama-perplexity does, alone or against a base model.
#include <functional>

#include "base/error.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/quality/logits_file.h"
#include "cli/quality/scores.h"
#include "engine/sampling/logits.h"

namespace myna {
namespace quality {
namespace {

struct PerplexityFlags : ChunkFlags {
  std::string base_model, logits_file;
  bool reads_logits = false, as_json = false;

  void declare_all(CommandLine& line) {
    declare(line);
    line.heading("Comparison");
    line.option("--base MODEL", base_model, "Compare with this model, loaded as it is stored");
    line.option("--kl-divergence-base, --save-all-logits FILE", logits_file,
                "Save the text and the predictions in this file");
    line.flag("--kl-divergence", reads_logits, "Compare with that file, and do not write it");
    line.flag("--json", as_json, "Print the results as JSON");
  }

  void check() const {
    require(!reads_logits || !logits_file.empty(),
            "--kl-divergence needs --kl-divergence-base FILE");
    require(!reads_logits || base_model.empty(), "give --base or --kl-divergence, not both");
    require(reads_logits || !text_file.empty(), "give the text with -f");
    require(most_chunks != 0, "--chunks must not be 0");
  }

  LoadedModel load_base() const {
    ModelFlags base{base_model, {.token = model.hub.token, .offline = model.hub.offline}};
    base.options.architecture_folders = model.options.architecture_folders;
    return engine.load(base);
  }
};

class Predictor {
 public:
  using Reader = std::function<void(int row, std::span<const float> log_probabilities)>;

  Predictor(LoadedModel loaded, const Chunks& chunks, Device& device, const EngineOptions& options)
      : loaded_(std::move(loaded)), chunks_(chunks) {
    check_chunks(chunks, loaded_);
    runner_.emplace(loaded_.model, device, options);
  }

  int vocabulary_size() const { return loaded_.model.vocabulary_size; }

  /// Passes on the prediction at each scored position of the chunk.
  void predict(int chunk, const Reader& read) {
    const std::vector<Token> tokens =
        with_begin_token(chunks_[chunk].first(chunks_.length - 1), loaded_);
    const int first = first_scored(chunks_.length);
    std::vector<float> row(vocabulary_size());
    SequenceState state = runner_->new_sequence();
    runner_->evaluate(state, tokens, first, [&](int index, std::span<const float> logits) {
      const double total = log_sum_exp(logits);
      for (size_t i = 0; i < row.size(); ++i) row[i] = static_cast<float>(logits[i] - total);
      read(index - first, row);
    });
  }

 private:
  LoadedModel loaded_;
  const Chunks& chunks_;
  std::optional<Runner> runner_;
};

/// The predictions to compare with: a file's, another model's, or none.
struct Baseline {
  std::optional<LogitsFile> file;
  std::optional<Predictor> model;
  std::vector<std::vector<float>> rows;

  void start_chunk(int chunk, int count) {
    rows.resize(count);
    if (model)
      model->predict(chunk, [&](int row, std::span<const float> values) {
        rows[row].assign(values.begin(), values.end());
      });
  }

  std::span<const float> at(int chunk, int row) {
    if (!file) return rows[row];
    rows[0].resize(file->vocabulary_size());
    file->read(chunk * std::ssize(rows) + row, rows[0]);
    return rows[0];
  }

  void check_vocabulary(int size) const {
    const int own = file ? file->vocabulary_size() : model ? model->vocabulary_size() : size;
    require(own == size, "the base has a vocabulary of {} tokens, and the model one of {}", own,
            size);
  }
};

Scores score_text(PerplexityFlags& flags) {
  Baseline baseline;
  Chunks chunks;
  if (flags.reads_logits) {
    chunks = baseline.file.emplace(flags.logits_file).chunks();
    if (flags.most_chunks > 0 && flags.most_chunks < chunks.count())
      chunks.tokens.resize(static_cast<size_t>(flags.most_chunks) * chunks.length);
    flags.engine.options.context_length = chunks.length;
  }
  LoadedModel loaded = flags.engine.load(flags.model);
  if (!flags.reads_logits) chunks = flags.read_text(loaded);
  EngineOptions options = chunk_engine_options(flags.engine, chunks);
  const std::unique_ptr<Device> device = flags.engine.open_devices(loaded.model, options);
  Predictor predictor(std::move(loaded), chunks, *device, options);
  if (!flags.base_model.empty()) {
    require(!flags.engine.ranks, "under mpirun, compare with --kl-divergence and not --base");
    baseline.model.emplace(flags.load_base(), chunks, *device, options);
  }
  baseline.check_vocabulary(predictor.vocabulary_size());
  std::optional<LogitsWriter> writer;
  if (!flags.reads_logits && !flags.logits_file.empty())
    writer.emplace(flags.logits_file, chunks, predictor.vocabulary_size());

  Scores scores;
  for (int chunk = 0; chunk < chunks.count(); ++chunk) {
    baseline.start_chunk(chunk, scored_count(chunks.length));
    predictor.predict(chunk, [&](int row, std::span<const float> predicted) {
      scores.add(chunks[chunk][first_scored(chunks.length) + row + 1], predicted,
                 baseline.at(chunk, row));
      if (writer) writer->add(predicted);
    });
    log(LogLevel::Info, "chunk {} of {}: {}", chunk + 1, chunks.count(), scores.brief());
  }
  if (writer) writer->commit();
  return scores;
}

}  // namespace
}  // namespace quality

int perplexity_command(CommandLine& line) {
  quality::PerplexityFlags flags;
  flags.declare_all(line);
  line.parse();
  flags.check();
  if (!flags.engine.lead_ranks(flags.model)) return 0;
  const quality::Scores scores = quality::score_text(flags);
  fmt::print("{}", flags.as_json ? record_json(scores.record(), 2) + "\n" : scores.report());
  return 0;
}

}  // namespace myna
