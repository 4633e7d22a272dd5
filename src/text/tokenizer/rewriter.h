// Rewrites a text from left to right, and keeps its literal ranges on the text that they marked.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "text/marked_text.h"

namespace myna::tokenizing {

class Rewriter {
 public:
  explicit Rewriter(MarkedText input)
      : input_(std::move(input.text)), output_{{}, std::move(input.literal)} {
    output_.text.reserve(input_.size());
  }

  /// The input that has been neither kept nor replaced.
  std::string_view rest() const { return std::string_view(input_).substr(position_); }
  bool done() const { return position_ == input_.size(); }

  void keep(size_t length) {
    for (size_t* border; (border = border_before(position_ + length)); ++next_border_) {
      *border = output_.text.size() + (*border - position_);
    }
    output_.text.append(input_, position_, length);
    position_ += length;
  }

  /// The replacement is literal if any of what it replaces was.
  void replace(size_t length, std::string_view replacement) {
    for (size_t* border; (border = border_before(position_ + length)); ++next_border_) {
      const bool ends_inside = next_border_ % 2 == 1 && *border > position_;
      *border = output_.text.size() + (ends_inside ? replacement.size() : 0);
    }
    output_.text += replacement;
    position_ += length;
  }

  /// Keeps the rest.
  MarkedText finish() {
    keep(rest().size());
    for (size_t* border; (border = border_before(std::string::npos)); ++next_border_) {
      *border = output_.text.size();
    }
    return std::move(output_);
  }

 private:
  /// The next begin or end of a range that still holds an offset of the input, if below `limit`.
  size_t* border_before(size_t limit) {
    if (next_border_ == 2 * output_.literal.size()) return nullptr;
    MarkedText::Range& range = output_.literal[next_border_ / 2];
    size_t* border = next_border_ % 2 == 0 ? &range.begin : &range.end;
    return *border < limit ? border : nullptr;
  }

  std::string input_;
  MarkedText output_;
  size_t position_ = 0;
  size_t next_border_ = 0;
};

}  // namespace myna::tokenizing
