// Turns the names of tokens back into text.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "text/tokenizer/json_node.h"

namespace myna::tokenizing {

class Decoder {
 public:
  /// Where a text stands among the tokens being decoded.
  struct Place {
    bool first = false;
    bool last = false;
    bool added = false;  ///< An added token, whose name is not written in byte letters.
  };
  using Step = std::function<void(std::string& text, Place place)>;

  explicit Decoder(std::span<const JsonNode> steps);

  /// Applies the steps that see one token at a time.
  void decode_token(std::string& name, Place place) const;
  /// Applies the steps that follow the joining of the tokens.
  void decode_joined(std::string& text, Place place) const;

 private:
  std::vector<Step> token_steps_, joined_steps_;
};

}  // namespace myna::tokenizing
