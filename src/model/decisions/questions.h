// The wire format of decisions: a request's questions, and the answers that distributions make.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace myna::decisions {

struct Question {
  enum class Type { Choice, Score, Noul };
  struct Option {
    std::string key;
    const Json* description;  ///< Never a null pointer, though it may be JSON's null.
  };

  std::string id;
  Type type = Type::Choice;
  const Json* instructions = nullptr;  ///< Null where the id stands for them.
  std::vector<Option> options;         ///< In the request's order; false comes before true.
};

std::string_view type_name(Question::Type type);

/// Points into the request's JSON.
struct Questions {
  const Json* state = nullptr;
  std::vector<Question> list;
};

/// Errors about one question start with "questions.ID: ". Media are Unsupported.
Questions read_questions(const Json& request);

/// In the order in which the model saw the options.
struct Distribution {
  std::vector<std::string> keys;
  std::vector<double> probabilities;
};

/// An object with the answer to each question under its id.
Json make_answers(std::span<const Question> questions, std::span<const Distribution> distributions);

}  // namespace myna::decisions
