// Every route of the server. A handler answers through its call, or throws.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "server/call.h"
#include "server/failure.h"

namespace myna::server {

struct Route {
  std::string_view method;
  /// A path that ends in a {parameter} matches any rest.
  std::vector<std::string_view> paths;
  void (*handle)(Call&);
  Dialect dialect;
  std::string_view summary;
  std::string_view request_schema;  ///< Its name in schemas.json.
  bool is_public = false;           ///< Needs no API key.
};

std::span<const Route> all_routes();

namespace openai {
void chat(Call& call);
void count_chat_tokens(Call& call);
void apply_template(Call& call);
void complete(Call& call);
void respond(Call& call);
void count_response_tokens(Call& call);
void show_response(Call& call);
void delete_response(Call& call);
void embed(Call& call);
void list_models(Call& call);
void show_model(Call& call);
}  // namespace openai

namespace anthropic {
void create_message(Call& call);
void count_tokens(Call& call);
}  // namespace anthropic

namespace ollama {
void chat(Call& call);
void generate(Call& call);
void embed(Call& call);
void embed_one(Call& call);
void pull(Call& call);
void list_models(Call& call);
void list_loaded_models(Call& call);
void show_model(Call& call);
void version(Call& call);
}  // namespace ollama

namespace native {
void complete(Call& call);
void infill(Call& call);
void embed(Call& call);
void rerank(Call& call);
void decide(Call& call);
void tokenize(Call& call);
void detokenize(Call& call);
void tokenizer_info(Call& call);
void health(Call& call);
void properties(Call& call);
void slots(Call& call);
void act_on_slot(Call& call);
void list_adapters(Call& call);
void metrics(Call& call);
void load_model(Call& call);
void unload_model(Call& call);
void web_file(Call& call);
void openapi(Call& call);
}  // namespace native

}  // namespace myna::server
