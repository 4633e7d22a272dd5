// Ollama's lists and descriptions of models.

#include "formats/tensor_type.h"
#include "server/routes/routes.h"

namespace myna::server::ollama {
namespace {

/// Clients compare it to decide which features to use; this release had tools and thinking.
constexpr std::string_view api_version = "0.12.11";

std::string parameter_size(int64_t count) {
  if (count >= 1'000'000'000) return fmt::format("{:.1f}B", count / 1e9);
  return fmt::format("{:.2f}M", count / 1e6);
}

/// Most of it is known only once the model is loaded.
Object details(const ModelSource& source, const ServedModel* served) {
  Object object{{"parent_model", ""},
                {"format", source.location.ends_with(".gguf") ? "gguf" : "safetensors"}};
  if (served == nullptr) return object;
  return object.add_all({{"family", served->model().architecture},
                         {"families", List::of(served->model().architecture)},
                         {"parameter_size", parameter_size(served->weights().parameters)},
                         {"quantization_level", format_of(served->weights().main_type).name}});
}

Object listing(const ModelPool::Status& status) {
  return {{"name", status.source.names.front()},
          {"model", status.source.names.front()},
          {"modified_at", iso_time(modified_time(status.source))},
          {"size", status.model ? status.model->weights().bytes : status.source.bytes},
          {"digest", ""},
          {"details", details(status.source, status.model.get())}};
}

/// The single values of the model's GGUF header.
Object model_info(const ServedModel& served) {
  Object info{{"general.parameter_count", served.weights().parameters}};
  for (const auto& [key, entry] : served.model().metadata.entries) {
    if (key == "general.parameter_count") continue;
    if (const auto* integer = std::get_if<int64_t>(&entry.value)) {
      info.add(key, entry.type == MetadataType::Bool ? Value(*integer != 0) : Value(*integer));
    }
    if (const auto* number = std::get_if<double>(&entry.value)) info.add(key, *number);
    if (const auto* text = std::get_if<std::string>(&entry.value)) info.add(key, *text);
  }
  return info;
}

}  // namespace

void list_models(Call& call) {
  List models;
  for (const ModelPool::Status& status : call.models.list()) models.add(listing(status));
  call.reply(Object{{"models", models}});
}

void list_loaded_models(Call& call) {
  List models;
  for (const ModelPool::Status& status : call.models.list()) {
    if (!status.model) continue;
    // A model stays until another needs its room.
    models.add(listing(status)
                   .add("expires_at", "2999-01-01T00:00:00Z")
                   .add("context_length", status.model->engine().context_length()));
  }
  call.reply(Object{{"models", models}});
}

void show_model(Call& call) {
  const std::string name = call.body["name"].text_or(call.model_name());
  const ModelLease served = call.models.acquire(name, call.exchange.stop_token());
  const ModelSource source = call.models.status(name).source;
  List capabilities = List::of("completion");
  call.reply(Object{{"modified_at", iso_time(modified_time(source))},
                    {"template", served->template_source().value_or("")},
                    {"details", details(source, served.get())},
                    {"model_info", model_info(*served)},
                    {"capabilities", capabilities}});
}

void version(Call& call) { call.reply(Object{{"version", api_version}}); }

}  // namespace myna::server::ollama
