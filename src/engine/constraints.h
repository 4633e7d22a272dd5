// Lets the text layer's matchers constrain a request.
#pragma once

#include <memory>
#include <utility>

#include "engine/request.h"

namespace myna {

/// Takes a `GrammarMatcher` or a `ReplyConstraint`.
template <class Matcher>
std::shared_ptr<TokenConstraint> constraint_from(Matcher matcher) {
  struct Adapter final : TokenConstraint {
    explicit Adapter(Matcher given) : inner(std::move(given)) {}
    std::span<const uint64_t> allowed_tokens() override { return inner.allowed_tokens(); }
    void accept(Token token) override { inner.accept(token); }
    Matcher inner;
  };
  return std::make_shared<Adapter>(std::move(matcher));
}

}  // namespace myna
