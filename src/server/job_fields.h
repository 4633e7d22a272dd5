// Reads the fields that the APIs share: samplers, stops, limits and prompts.
#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "server/call.h"
#include "server/job.h"

namespace myna::server {

/// The server's defaults, changed by the members of `fields` in OpenAI's and llama.cpp's spelling.
/// The first of `length_names` that is present limits the reply.
Job read_job(Call& call, const Field& fields, std::initializer_list<std::string_view> length_names);

void read_stop_strings(Call& call, const Field& field, Job& job);
/// `n`, or llama.cpp's `n_cmpl`.
void read_copies(Call& call, Job& job);
int read_top_logprobs(Call& call, const Field& field);
/// llama.cpp's `n_probs`.
void read_native_logprobs(Call& call, Job& job);

Token read_token(const Field& field, const ServedModel& model);
/// Text, or a list of ids and texts. Special tokens are added only around a first text.
std::vector<Token> read_tokens(const Field& field, const ServedModel& model, EncodeOptions options);
/// The fields of each prompt, where `field` is one prompt or a list of them.
std::vector<Field> split_prompts(const Field& field);

/// The samplers' settings under the names that `read_job` takes.
Object describe_settings(const Request& request);

}  // namespace myna::server
