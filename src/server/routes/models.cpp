// Listing, loading and unloading models, in OpenAI's shape with llama-server's additions.
#include "model/decision_model.h"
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

/// Null until the model is loaded, and for one that cannot decide.
const DecisionModel* decisions_of(const ModelPool::Status& status) {
  return status.model ? status.model->model().decisions.get() : nullptr;
}

Object decision_facts(const ModelPool::Status& status) {
  const DecisionModel* decisions = decisions_of(status);
  if (decisions == nullptr) return {};
  const bool is_trained = decisions->is_trained_to_decide();
  const Object outputs{{"output_modalities", List::of(is_trained ? "decisions" : "text")}};
  return {{"architecture", outputs},
          {"decisions", Object{{"family", decisions->family}, {"calibrated", is_trained}}}};
}

/// As TypeSafe's client reads it.
Object describe_for_decisions(const ModelPool::Status& status) {
  const DecisionModel* decisions = decisions_of(status);
  std::string description =
      status.model
          ? "Gives embeddings or scores, and no decisions."
          : "Not loaded. Unless it is a decision model, its probabilities are not calibrated.";
  if (decisions != nullptr) {
    description =
        decisions->is_trained_to_decide()
            ? "A decision model of the family " + decisions->family + "."
            : "A chat model, which decides by its labels: the probabilities are not calibrated.";
  }
  const std::string time = iso_time(modified_time(status.source));
  return {{"name", status.source.names.front()},
          {"model", status.source.names.front()},
          {"description", description},
          {"release_date", time.substr(0, time.find('T'))}};
}

/// Anthropic's clients read the same route.
Object anthropic_facts(const ModelSource& source) {
  return {{"type", "model"},
          {"display_name", source.names.front()},
          {"created_at", iso_time(modified_time(source))}};
}

Object describe_model(const ModelPool::Status& status) {
  const char* state = status.model ? "loaded" : status.is_loading ? "loading" : "unloaded";
  return Object{{"id", status.source.names.front()},       {"object", "model"},
                {"created", modified_time(status.source)}, {"owned_by", "myna"},
                {"aliases", status.source.names},          {"status", Object{{"value", state}}},
                {"meta", model_facts(status.model.get())}}
      .add_all(anthropic_facts(status.source))
      .add_all(decision_facts(status));
}

}  // namespace

void openai::list_models(Call& call) {
  List models, for_decisions;
  for (const ModelPool::Status& status : call.models.list()) {
    models.add(describe_model(status));
    for_decisions.add(describe_for_decisions(status));
  }
  call.reply(
      Object{{"object", "list"}, {"data", models}, {"has_more", false}, {"models", for_decisions}});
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
