// Works out, from a request and its prompt, how the replies are read and what they are held to.
#pragma once

#include <memory>

#include "text/reply/constraint.h"

namespace myna::reply {

/// The markers that must follow a prompt before its answer can start.
std::string way_to_answer(const Format& format, const MarkedText& prompt);

Plan make_plan(std::shared_ptr<const Dialect> dialect, const MarkedText& prompt,
               const ReplyOptions& options);

}  // namespace myna::reply
