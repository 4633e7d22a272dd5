// What a model needs to answer typed questions about a state. A file of architectures/decisions
// gives the prompt, the head and the calibration.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "graph/program.h"
#include "model/registry.h"

namespace myna {

struct DecisionModel {
  /// The family of every model that names none.
  static constexpr std::string_view chat_family = "chat";

  bool is_trained_to_decide() const { return family != chat_family; }

  std::string family{chat_family};
  /// The checkpoint's own Jinja text, or else the family's. Empty for a chat model.
  std::string prompt_template;
  int longest_prompt = 0;  ///< 0: as the context allows.
  /// Runs on the backbone's rows, once those are all known. It may have no entry points.
  Program head;
  int head_rows = 0;  ///< The most that attend to each other in the head. 0: a whole prompt.
  std::vector<ArchitectureFile> libraries;  ///< The families and what they can require.
};

/// Refuses other work of a model whose rows are made for its decision head.
class OnlyDecides : public Error {
 public:
  OnlyDecides()
      : Error(ErrorKind::Unsupported, "this model only decides: use /v1/systemone or myna decide") {
  }
};

}  // namespace myna
