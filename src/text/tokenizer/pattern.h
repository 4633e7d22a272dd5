// The patterns of tokenizer.json: plain strings, and regular expressions in Oniguruma's syntax.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/marked_text.h"
#include "text/tokenizer/json_node.h"

struct pcre2_real_code_8;
struct pcre2_real_match_data_8;
struct pcre2_real_match_context_8;
struct pcre2_real_jit_stack_8;

namespace myna::tokenizing {

using Range = MarkedText::Range;

class Pattern {
 public:
  explicit Pattern(std::string_view expression);

  /// Holds the working memory for searches on one thread.
  class Searcher {
   public:
    explicit Searcher(const Pattern& pattern);
    ~Searcher();
    Searcher(const Searcher&) = delete;
    Searcher& operator=(const Searcher&) = delete;

    /// Every match from left to right, until the next call. None holds an invalid byte.
    const std::vector<Range>& find_all(std::string_view text);

   private:
    void find_in_valid(std::string_view text, size_t base);
    bool find_from(std::string_view text, size_t offset);

    const Pattern& pattern_;
    pcre2_real_match_data_8* match_;
    pcre2_real_match_context_8* context_;
    pcre2_real_jit_stack_8* stack_ = nullptr;
    std::vector<Range> matches_;
  };

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
  bool compiled_to_machine_code_ = false;
};

/// The expression that matches exactly this text.
std::string escape_pattern(std::string_view text);

/// The expression for {"String": ...} or {"Regex": ...}.
std::string pattern_expression(const JsonNode& pattern);

}  // namespace myna::tokenizing
