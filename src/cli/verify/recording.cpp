#include "cli/verify/recording.h"

#include <fstream>

#include "base/embedded.h"
#include "base/error.h"
#include "base/library.h"
#include "base/log.h"
#include "base/subprocess.h"
#include "checkpoint/safetensors.h"

namespace myna {
EmbeddedFiles verify_scripts();
}

namespace myna::verify {
namespace {

constexpr int64_t recording_version = 1;

std::string find_python(const RecorderOptions& options) {
  if (!options.python.empty()) return options.python;
  const std::filesystem::path project = program_folder().parent_path() / ".venv/bin/python";
  return std::filesystem::exists(project) ? project.string() : "python3";
}

class RecordingFile {
 public:
  explicit RecordingFile(const std::filesystem::path& path)
      : path_(path.string()), tensors_(read_safetensors(path)) {}

  bool has(const std::string& name) const { return tensors_.contains(name); }

  const Tensor& tensor(const std::string& name, size_t rank, TensorType type) const {
    const auto found = tensors_.find(name);
    require(found != tensors_.end() && found->second.shape.size() == rank &&
                found->second.type == type && element_count(found->second.shape) > 0,
            "{} is not a recording of myna verify: {} is missing or malformed", path_, name);
    return found->second;
  }

  template <class List>
  List integers(const std::string& name) const {
    const std::vector<int64_t> values = tensor_integers(tensor(name, 1, TensorType::I64));
    return List(values.begin(), values.end());
  }

  RecordedPrompt prompt(const std::string& prefix) const {
    const bool is_pooled = has(prefix + "pooled");
    RecordedPrompt prompt{.tokens = integers<std::vector<Token>>(prefix + "tokens"),
                          .outputs = tensor(prefix + (is_pooled ? "pooled" : "log_probabilities"),
                                            2, TensorType::F32),
                          .is_pooled = is_pooled,
                          .layers = tensor(prefix + "layers", 3, TensorType::F32)};
    if (has(prefix + "source")) prompt.source = integers<std::vector<Token>>(prefix + "source");
    require(prompt.first_step() >= 0 && prompt.layers.shape[1] == std::ssize(prompt.tokens),
            "{}: the lengths under {} do not agree", path_, prefix);
    return prompt;
  }

 private:
  std::string path_;
  TensorMap tensors_;
};

}  // namespace

void make_recording(const std::filesystem::path& folder, const std::filesystem::path& output,
                    const RecorderOptions& options) {
  // Python imports from its script's folder, which is therefore one that holds nothing else.
  const ScratchFolder scratch;
  const EmbeddedFile& source = verify_scripts().front();
  const std::filesystem::path script = scratch.path() / source.name;
  require((std::ofstream(script) << source.content).flush().good(), "cannot write {}",
          script.string());

  const std::string python = find_python(options);
  std::vector<std::string> words = {python, script, absolute(folder), absolute(output)};
  if (options.trust_remote_code) words.emplace_back("--trust-remote-code");
  log(LogLevel::Info, "running transformers in FP32 with {}", python);
  if (const int status = run_program(words); status != 0) {
    fail(ErrorKind::System,
         "the reference failed with status {}. It needs torch and transformers; --python or "
         "MYNA_PYTHON names another interpreter",
         status);
  }
}

Recording read_recording(const std::filesystem::path& path) {
  const RecordingFile file(path);
  const int64_t version = file.integers<std::vector<int64_t>>("version")[0];
  require(version == recording_version, "{} is a recording of version {}, and this myna reads {}",
          path.string(), version, recording_version);
  Recording recording;
  for (int n = 0; n == 0 || file.has(fmt::format("prompt.{}.tokens", n)); ++n) {
    recording.prompts.push_back(file.prompt(fmt::format("prompt.{}.", n)));
  }
  for (int n = 0; file.has(fmt::format("text.{}.bytes", n)); ++n) {
    recording.texts.push_back(
        {file.integers<std::string>(fmt::format("text.{}.bytes", n)),
         file.integers<std::vector<Token>>(fmt::format("text.{}.tokens", n))});
  }
  return recording;
}

}  // namespace myna::verify
