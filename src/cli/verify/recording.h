// What the reference implementation computed. record_reference.py writes the file and describes it.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "formats/tensor.h"
#include "text/tokenizer.h"

namespace myna::verify {

struct RecordedPrompt {
  std::vector<Token> source;  ///< Empty without an encoder.
  std::vector<Token> tokens;
  Tensor outputs;  ///< Log-probabilities [steps, vocabulary], or one pooled row.
  bool is_pooled = false;
  Tensor layers;  ///< [layers, tokens, width]

  int length() const { return static_cast<int>(std::max(source.size(), tokens.size())); }
  int steps() const { return static_cast<int>(outputs.shape[0]); }
  int first_step() const { return static_cast<int>(tokens.size()) - steps(); }
};

struct RecordedText {
  std::string text;
  std::vector<Token> tokens;
};

struct Recording {
  std::vector<RecordedPrompt> prompts;
  std::vector<RecordedText> texts;
};

struct RecorderOptions {
  std::string python;  ///< Empty: that of the project's .venv if there is one, else python3.
  bool trust_remote_code = false;
};

/// Runs transformers on a checkpoint folder.
void make_recording(const std::filesystem::path& folder, const std::filesystem::path& output,
                    const RecorderOptions& options);
Recording read_recording(const std::filesystem::path& path);

}  // namespace myna::verify
