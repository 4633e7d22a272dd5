// Runs a family's `decide` for one request, in a sandbox of its own.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "model/decisions/questions.h"
#include "model/model.h"
#include "text/tokenizer.h"

namespace myna::decisions {

/// A prompt, and what is wanted of it.
struct Reading {
  std::vector<Token> prompt;
  std::vector<Token> labels;  ///< The tokens whose logits after the prompt are wanted, or else
  int first_row = 0;          ///< the first token whose row is wanted, with all that follow.
};

/// Floats in rows of one width.
struct Matrix {
  std::vector<float> values;
  size_t width = 1;
};

/// What runs the model for a script. What it throws reaches the caller of `run_script` as it is.
class Host {
 public:
  virtual ~Host() = default;

  /// Fails if a prompt of so many tokens is too long.
  virtual void check_length(size_t tokens) = 0;
  virtual std::vector<std::vector<float>> read(std::vector<Reading> readings) = 0;
  /// The results of an entry point of the head, for tokens or else for rows.
  virtual std::vector<Matrix> run_head(const std::string& entry, std::span<const Token> tokens,
                                       const Matrix& rows) = 0;
  /// The prompt after which the model starts its answer to a user's text.
  virtual MarkedText chat_prompt(const std::string& text) = 0;
};

std::vector<Distribution> run_script(const Model& model, const Tokenizer& tokenizer,
                                     const Questions& questions, Host& host);

}  // namespace myna::decisions
