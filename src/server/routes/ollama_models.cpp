// Listing, describing and pulling models, in Ollama's shape.
#include <algorithm>
#include <cmath>

#include "formats/tensor_type.h"
#include "server/routes/routes.h"
#include "text/reply_format.h"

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

/// Clients use it as an identity. Hashing the weights themselves would take too long.
std::string digest(const ModelSource& source) {
  std::string text = fmt::format("{} {}", source.location, modified_time(source));
  std::string digits;
  for (; digits.size() < 64; text += digits)
    digits += fmt::format("{:016x}", std::hash<std::string>()(text));
  return digits;
}

Object listing(const ModelPool::Status& status) {
  return {{"name", status.source.names.front()},
          {"model", status.source.names.front()},
          {"modified_at", iso_time(modified_time(status.source))},
          {"size", status.model ? status.model->weights().bytes : status.source.bytes},
          {"digest", digest(status.source)},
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

List capabilities(const ServedModel& served) {
  if (served.model().embedder) return List::of("embedding");
  List list = List::of("completion");
  if (!served.engine().loaded().tokenizer) return list;
  list.add("tools");
  if (served.reply_format().has_reasoning()) list.add("thinking");
  if (served.tokenizer().special_tokens().fill_middle) list.add("insert");
  return list;
}

bool is_offered(Call& call, const std::string& name) {
  const std::vector<ModelPool::Status> statuses = call.models.list();
  return std::any_of(statuses.begin(), statuses.end(),
                     [&](const auto& status) { return status.source.answers_to(name); });
}

/// The stream begins with the first byte, so that an unknown name can still get a 404.
std::filesystem::path download(Call& call, const std::string& location, bool streams) {
  HubOptions options = call.settings.hub;
  options.update = true;
  options.on_progress = [&, due = Call::Clock::now()](const DownloadProgress& progress) mutable {
    if (call.exchange.stop_token().stop_requested()) throw http::Stopped();
    if (!streams || (Call::Clock::now() < due && progress.done_bytes < progress.total_bytes))
      return;
    due = Call::Clock::now() + std::chrono::milliseconds(100);
    if (!call.exchange.is_streaming()) call.begin_lines();
    call.send_line(Object{{"status", fmt::format("pulling {}", progress.file)},
                          {"digest", progress.file},
                          {"total", progress.total_bytes},
                          {"completed", progress.done_bytes}});
  };
  return locate_model(location, options);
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
    const bool stays = !status.seconds_left;
    models.add(
        listing(status)
            .add("expires_at", stays ? "2999-01-01T00:00:00Z"
                                     : iso_time(unix_time() + std::lround(*status.seconds_left)))
            .add("context_length", status.model->engine().context_length()));
  }
  call.reply(Object{{"models", models}});
}

void show_model(Call& call) {
  const ServedModel& served = call.model();
  const ModelSource source = call.models.status(call.model_name()).source;
  call.reply(Object{{"modified_at", iso_time(modified_time(source))},
                    {"template", served.template_source().value_or("")},
                    {"details", details(source, &served)},
                    {"model_info", model_info(served)},
                    {"capabilities", capabilities(served)}});
}

void pull(Call& call) {
  const std::string name = call.body.any_of({"model", "name"}).text();
  const std::string location(plain_model_name(name));
  const bool streams = call.body["stream"].boolean_or(true);
  // A caller may name what is on the hub, but no file of this machine.
  std::error_code ignored;
  if (location.find('/') != std::string::npos && !std::filesystem::exists(location, ignored)) {
    const std::filesystem::path path = download(call, location, streams);
    call.models.add({{name}, path, weight_file_bytes(path)});
  } else if (!is_offered(call, name)) {
    fail(ErrorKind::NotFound,
         "model \"{:.200}\" was not found; pull takes names of the form "
         "hf.co/OWNER/REPOSITORY[:QUANT]",
         name);
  }
  const Object success{{"status", "success"}};
  if (streams && !call.exchange.is_streaming()) call.begin_lines();
  streams ? call.send_line(success) : call.reply(success);
}

void version(Call& call) { call.reply(Object{{"version", api_version}}); }

}  // namespace myna::server::ollama
