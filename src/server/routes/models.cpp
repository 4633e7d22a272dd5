// Listing, loading and unloading models, in OpenAI's shape with llama-server's additions.
#include "server/routes/routes.h"

namespace myna::server {
namespace {

Value model_facts(const ServedModel* served) {
  if (served == nullptr) return {};
  return Object{
      {"n_vocab", served->model().vocabulary_size},    {"n_ctx", served->engine().context_length()},
      {"n_ctx_train", served->model().context_length}, {"n_embd", served->model().width},
      {"n_params", served->weights().parameters},      {"size", served->weights().bytes}};
}

Object describe_model(const ModelPool::Status& status) {
  const char* state = status.model ? "loaded" : status.is_loading ? "loading" : "unloaded";
  return {{"id", status.source.names.front()},       {"object", "model"},
          {"created", modified_time(status.source)}, {"owned_by", "myna"},
          {"aliases", status.source.names},          {"status", Object{{"value", state}}},
          {"meta", model_facts(status.model.get())}};
}

}  // namespace

void openai::list_models(Call& call) {
  List models;
  for (const ModelPool::Status& status : call.models.list()) models.add(describe_model(status));
  call.reply(Object{{"object", "list"}, {"data", models}});
}

void openai::show_model(Call& call) {
  call.reply(describe_model(call.models.status(call.path_after("/v1/models/"))));
}

void native::load_model(Call& call) {
  call.model();
  call.reply(Object{{"success", true}});
}

void native::unload_model(Call& call) {
  call.models.unload(call.model_name(), call.exchange.stop_token());
  call.reply(Object{{"success", true}});
}

}  // namespace myna::server
