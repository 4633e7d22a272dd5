// The files built into the program: the web page and the OpenAPI description.

#include <map>

#include "base/embedded.h"
#include "server/routes/routes.h"

namespace myna {
EmbeddedFiles web_files();
EmbeddedFiles api_schema_files();
}  // namespace myna

namespace myna::server::native {
namespace {

Object json_of_schema(std::string_view name) {
  const Object schema{{"$ref", fmt::format("#/components/schemas/{}", name)}};
  return {{"application/json", Object{{"schema", schema}}}};
}

Object describe_operation(const Route& route, std::string_view path) {
  constexpr const char* dialect_names[] = {"OpenAI", "OpenAI", "Anthropic", "Ollama",
                                           "llama-server"};
  const Object answer{{"description", "The answer, in the shape of the API that the tag names"}};
  const Object error{{"description", "An error"}, {"content", json_of_schema("Error")}};
  Object operation{{"summary", route.summary},
                   {"tags", List::of(dialect_names[static_cast<int>(route.dialect)])},
                   {"responses", Object{{"200", answer}, {"default", error}}}};
  if (!route.request_schema.empty()) {
    operation.add("requestBody",
                  Object{{"required", true}, {"content", json_of_schema(route.request_schema)}});
  }
  if (const size_t brace = path.find('{'); brace != std::string_view::npos) {
    operation.add("parameters",
                  List::of(Object{{"name", path.substr(brace + 1, path.size() - brace - 2)},
                                  {"in", "path"},
                                  {"required", true},
                                  {"schema", Object{{"type", "string"}}}}));
  }
  if (route.is_public) operation.add("security", List());
  return operation;
}

std::string content_type_of(std::string_view name) {
  const char* type = name.ends_with(".js") ? "javascript" : name.ends_with(".css") ? "css" : "html";
  return fmt::format("text/{}; charset=utf-8", type);
}

}  // namespace

void web_file(Call& call) {
  const std::string_view path = call.path();
  const std::string_view name = path == "/" ? "index.html" : path.substr(sizeof "/web");
  for (const EmbeddedFile& file : call.settings.web_page ? web_files() : EmbeddedFiles()) {
    if (file.name != name) continue;
    // Should a model's text ever become markup, it can still run and fetch nothing.
    return call.exchange.respond(
        {.content_type = content_type_of(name),
         .body = std::string(file.content),
         .headers = {{"Content-Security-Policy",
                      "default-src 'self'; img-src data:; frame-ancestors 'none'"},
                     {"X-Content-Type-Options", "nosniff"},
                     {"Cache-Control", "no-cache"}}});
  }
  fail(ErrorKind::NotFound, "there is no page {:.200}", path);
}

void openapi(Call& call) {
  std::map<std::string_view, Object> operations;
  for (const Route& route : all_routes()) {
    for (const std::string_view path : route.paths) {
      operations[path].add(http::lower_case(route.method), describe_operation(route, path));
    }
  }
  Object paths;
  for (const auto& [path, by_method] : operations) paths.add(path, by_method);
  const Object bearer{{"type", "http"}, {"scheme", "bearer"}};
  const Object components{
      {"schemas", Field::parse(api_schema_files().front().content, "schemas.json")},
      {"securitySchemes", Object{{"key", bearer}}}};
  const std::string& prefix = call.settings.path_prefix;
  call.reply(Object{{"openapi", "3.1.0"},
                    {"info", Object{{"title", "myna"}, {"version", call.settings.version}}},
                    {"servers", List::of(Object{{"url", prefix.empty() ? "/" : prefix}})},
                    {"security", List::of(Object{{"key", List()}})},
                    {"paths", paths},
                    {"components", components}});
}

}  // namespace myna::server::native
