// Completes a job with what holds its replies to a form, and what takes them apart.
#pragma once

#include "server/conversation.h"
#include "server/job.h"
#include "server/output_format.h"

namespace myna::server {

/// For a job that has its prompts.
void prepare_completion(Call& call, const OutputFormat& format, Job& job);

/// Also gives the job its prompt.
void prepare_chat(Call& call, const Conversation& conversation, Job& job);

}  // namespace myna::server
