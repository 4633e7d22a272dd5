#include "text/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <cctype>
#include <new>

#include "base/error.h"
#include "text/utf8.h"

namespace myna::tokenizing {
namespace {

std::string pcre_message(int code) {
  PCRE2_UCHAR message[256] = {};
  pcre2_get_error_message(code, message, sizeof(message));
  return reinterpret_cast<const char*>(message);
}

std::shared_ptr<pcre2_code> compile_pcre(std::string_view expression, int& error) {
  size_t offset = 0;
  return {pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(),
                        PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error,
                        &offset, nullptr),
          pcre2_code_free};
}

/// Rewrites what Oniguruma and PCRE2 read differently.
class DialectTranslator {
 public:
  explicit DialectTranslator(std::string_view expression) : rest_(expression) {}

  std::string translate() {
    std::string result;
    while (!rest_.empty()) result += skip("[") ? bracket() : item(false);
    return result;
  }

 private:
  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  std::string take(size_t length) {
    std::string taken(rest_.substr(0, length));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string item(bool in_class) {
    const std::string word = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
    if (skip("\\s")) return R"(\p{White_Space})";  // PCRE2's \s also takes U+180E.
    if (skip("\\S")) return R"(\P{White_Space})";
    if (skip("\\w")) return in_class ? word : "[" + word + "]";
    if (!in_class && skip("\\W")) return "[^" + word + "]";
    if (skip("\\u")) return "\\x{" + take(4) + "}";
    if (rest_.starts_with("\\p{") || rest_.starts_with("\\P{")) {
      // A bare script name would also take the characters that the script shares with others.
      const std::string opening = take(3), name = take(rest_.find('}'));
      int error = 0;
      const bool is_script = compile_pcre("\\p{sc:" + name + "}", error) && name.size() > 2;
      return opening + (is_script ? "sc:" : "") + name;
    }
    return take(rest_.starts_with('\\') ? 2 : 1);
  }

  /// After the opening bracket. PCRE2 has neither nested classes nor their intersection.
  std::string bracket() {
    const bool negated = skip("^");
    std::string members = skip("]") ? "\\]" : "", conditions;
    for (int depth = 1; depth > 0;) {
      require(!rest_.empty(), "a tokenizer's pattern lacks a closing bracket");
      if (rest_.starts_with("[:")) {
        members += take(rest_.find(']') + 1);
      } else if (!negated && conditions.empty() && !in_intersection_ && skip("&&[")) {
        in_intersection_ = true;
        conditions = "(?=" + bracket() + ")";
        in_intersection_ = false;
      } else if (rest_.starts_with("[^") || rest_.starts_with("&&")) {
        fail(ErrorKind::Unsupported, "a tokenizer's pattern has an unsupported class at '{}'",
             rest_);
      } else if (skip("[")) {
        ++depth;
      } else if (skip("]")) {
        --depth;
      } else {
        members += item(true);
      }
    }
    const std::string set = (negated ? "[^" : "[") + members + "]";
    return conditions.empty() ? set : "(?:" + conditions + set + ")";
  }

  std::string_view rest_;
  bool in_intersection_ = false;
};

}  // namespace

Pattern::Pattern(std::string_view expression) {
  int error = 0;
  code_ = compile_pcre(DialectTranslator(expression).translate(), error);
  if (!code_) fail("the tokenizer's pattern '{}' is invalid: {}", expression, pcre_message(error));
  compiled_to_machine_code_ = pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE) == 0;
}

Pattern::Searcher::Searcher(const Pattern& pattern)
    : pattern_(pattern),
      match_(pcre2_match_data_create(1, nullptr)),
      context_(pcre2_match_context_create(nullptr)) {}

Pattern::Searcher::~Searcher() {
  pcre2_match_data_free(match_);
  pcre2_match_context_free(context_);
  pcre2_jit_stack_free(stack_);
}

const std::vector<Range>& Pattern::Searcher::find_all(std::string_view text) {
  if (!match_ || !context_) throw std::bad_alloc();
  // Only a pattern that backtracks without bound reaches this limit.
  pcre2_set_match_limit(context_, std::min<size_t>(10'000'000 + 64 * text.size(), UINT32_MAX));
  matches_.clear();
  for (size_t offset = 0; offset < text.size();) {
    const size_t length = utf8::valid_length(text.substr(offset));
    if (length > 0) find_in_valid(text.substr(offset, length), offset);
    offset += length + 1;
  }
  return matches_;
}

void Pattern::Searcher::find_in_valid(std::string_view text, size_t base) {
  const size_t* found = pcre2_get_ovector_pointer(match_);
  size_t offset = 0;
  while (find_from(text, offset)) {
    const Range match = {base + found[0], base + found[1]};
    const bool empty = match.begin >= match.end;
    if (!empty || matches_.empty() || matches_.back().end != match.end) matches_.push_back(match);
    if (found[1] == text.size()) return;
    offset = found[1] + (empty ? utf8::decode(text, found[1]).length : 0);
  }
}

bool Pattern::Searcher::find_from(std::string_view text, size_t offset) {
  const auto run = pattern_.compiled_to_machine_code_ ? pcre2_jit_match : pcre2_match;
  const int result = run(pattern_.code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()),
                         text.size(), offset, PCRE2_NO_UTF_CHECK, match_, context_);
  if (result == PCRE2_ERROR_JIT_STACKLIMIT && !stack_) {
    // A repeated group keeps a frame for each turn. Only the pages in use become resident.
    stack_ = pcre2_jit_stack_create(size_t{1} << 20, size_t{1} << 30, nullptr);
    if (!stack_) throw std::bad_alloc();
    pcre2_jit_stack_assign(context_, nullptr, stack_);
    return find_from(text, offset);
  }
  if (result < PCRE2_ERROR_NOMATCH) {
    fail("the tokenizer's pattern failed on this text: {}", pcre_message(result));
  }
  return result >= 0;
}

std::string escape_pattern(std::string_view text) {
  std::string escaped;
  for (const char byte : text) {
    if (std::ispunct(static_cast<unsigned char>(byte))) escaped += '\\';
    escaped += byte;
  }
  return escaped;
}

std::string pattern_expression(const JsonNode& pattern) {
  return pattern["Regex"] ? pattern["Regex"].text() : escape_pattern(pattern["String"].text());
}

}  // namespace myna::tokenizing
