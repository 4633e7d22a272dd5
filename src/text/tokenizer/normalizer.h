// The first stage: rewrites the text between added tokens. Invalid bytes pass through.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "text/tokenizer/json_node.h"
#include "text/tokenizer/rewriter.h"

namespace myna::tokenizing {

class Normalizer {
 public:
  using Step = std::function<void(Rewriter&)>;

  explicit Normalizer(std::span<const JsonNode> steps);

  MarkedText apply(MarkedText text) const;

 private:
  void add(const JsonNode& step);
  void add_bert(const JsonNode& step);

  std::vector<Step> steps_;
};

}  // namespace myna::tokenizing
