#include "server/prepare.h"

namespace myna::server {

void prepare_completion(Call& /*call*/, const OutputFormat& format, Job& /*job*/) {
  if (format.kind != OutputFormat::Kind::Free) format.source.reject("is not supported");
}

void prepare_chat(Call& call, const Conversation& conversation, Job& job) {
  call.body["tools"].refuse_if_set();
  job.prompts = {encode_prompt(call, render_prompt(call, conversation))};
  prepare_completion(call, conversation.format, job);
}

}  // namespace myna::server
