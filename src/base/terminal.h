// The terminal that a person runs myna in.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace myna {

bool is_terminal(std::FILE* stream);
/// Whether more input already waits on the terminal, as it does inside a pasted text.
bool has_typed_ahead();

/// The text without the control characters that could drive a terminal. Newlines and tabs stay.
std::string printable(std::string_view text);
/// The same where the stream is a terminal; a file or a pipe gets the text as it is.
std::string printable_on(std::FILE* stream, std::string_view text);

}  // namespace myna
