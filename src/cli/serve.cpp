// `myna serve`: answers HTTP requests with one model, or with those of a folder on demand.
#include "base/memory.h"
#include "cli/commands.h"
#include "cli/engine_flags.h"
#include "cli/server_flags.h"

namespace myna {
namespace {

struct ModelSetFlags {
  ModelFlags first;
  std::string aliases;
  std::string folder;
  size_t max_models = server::PoolOptions().max_models;
  size_t max_mebibytes = available_memory() >> 20;

  void declare(CommandLine& line) {
    first.declare(line);
    line.option("-a, --alias NAMES", aliases, "What the API calls the model")
        .env("LLAMA_ARG_ALIAS");
    line.option("--models-dir DIR", folder, "A folder of models to load on demand")
        .env("LLAMA_ARG_MODELS_DIR");
    declare_limit(line, "--models-max N", max_models, "Models loaded at once")
        .env("LLAMA_ARG_MODELS_MAX");
    declare_limit(line, "--models-memory MIB", max_mebibytes, "For the weights of those");
  }

  server::ModelSource first_source() const {
    server::ModelSource source{split_list(aliases), first.name};
    if (source.names.empty()) source.names = {first.name};
    return source;
  }

  server::PoolOptions pool_options(const EngineFlags& engine) const {
    server::PoolOptions pool{.max_models = max_models,
                             .max_bytes = std::min(max_mebibytes, SIZE_MAX >> 20) << 20};
    if (!folder.empty()) pool.sources = server::find_models(folder);
    if (!first.name.empty()) pool.sources.insert(pool.sources.begin(), first_source());
    require(!pool.sources.empty(), "{}",
            folder.empty() ? "no model was named: give one with -m, or a folder with --models-dir"
                           : folder + " holds no model");
    pool.load = [this, &engine](const std::string& location) {
      ModelFlags model = first;
      model.name = location;
      return engine.start(model);
    };
    return pool;
  }
};

}  // namespace

int serve_command(CommandLine& line) {
  ModelSetFlags models;
  EngineFlags engine;
  server::ServerOptions options{.settings = {.version = MYNA_VERSION}};
  size_t max_waiting = engine.options.max_waiting_requests;
  models.declare(line);
  engine.declare(line);
  declare_sampling_flags(line, options.settings.request);
  declare_server_flags(line, options);
  declare_limit(line, "--max-queue N", max_waiting, "Requests that wait for a place");
  line.parse();

  engine.options.max_waiting_requests = static_cast<int>(std::min<size_t>(max_waiting, INT32_MAX));
  engine.options.max_unread_bytes = options.network.max_unsent_bytes;
  options.models = models.pool_options(engine);
  options.load_at_start = !models.first.name.empty();
  server::serve(std::move(options));
  return 0;
}

}  // namespace myna
