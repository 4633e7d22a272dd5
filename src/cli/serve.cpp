// `myna serve`: answers HTTP requests with one model, or with several on demand.
#include <algorithm>

#include "base/service_log.h"
#include "cli/commands.h"
#include "cli/devices.h"
#include "cli/serve/flags.h"
#include "cli/serve/presets.h"

namespace myna {
namespace {

/// A hub name, or the last part of a path: the list of models is public.
std::string default_model_name(const std::string& location) {
  std::error_code absent;
  if (!std::filesystem::exists(location, absent)) return location;
  const std::filesystem::path path = std::filesystem::absolute(location).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).filename();
}

/// Which models are offered, and the flags that each is loaded with.
class Catalogue {
 public:
  Catalogue(const CommandLine& line, const ServeFlags& flags) : common_(flags) {
    if (!flags.model.name.empty())
      add(split_list(flags.aliases), flags.model.name).loads_at_start = true;
    if (!flags.models_folder.empty()) add_folder(flags.models_folder);
    if (!flags.presets_file.empty()) add_presets(line, flags.presets_file);
    has_default = sources.size() == 1;
    if (!sources.empty()) return;
    for (const CachedModel& cached : cached_models()) add({cached.name}, cached.path);
  }

  std::unique_ptr<server::ServedModel> load(const server::ModelSource& source) const {
    const auto own = own_flags_.find(source.names.front());
    const ServeFlags& flags = own == own_flags_.end() ? common_ : own->second;
    EngineFlags engine = flags.engine;
    engine.options.max_unread_bytes = flags.server.network.max_unsent_bytes;
    ModelFlags model = flags.model;
    if (model.name != source.location) model.hub.file.clear();
    model.name = source.location;
    server::ServingOptions options{source.names.front(), flags.defaults,
                                   model.options.architecture_folders};
    for (const AdapterChoice& adapter : model.options.weights.adapters) {
      options.adapters.push_back({adapter.path, adapter.scale});
    }
    return std::make_unique<server::ServedModel>(engine.start(model), std::move(options),
                                                 flags.grammar_limits);
  }

  std::vector<server::ModelSource> sources;
  bool has_default = false;

 private:
  server::ModelSource& add(std::vector<std::string> names, const std::string& location) {
    if (names.empty()) names = {default_model_name(location)};
    return sources.emplace_back(
        server::ModelSource{std::move(names), location, server::weight_file_bytes(location)});
  }

  void add_folder(const std::string& folder) {
    const std::vector<server::ModelSource> found = server::find_models(folder);
    require(!found.empty(), "{} holds no model", folder);
    sources.insert(sources.end(), found.begin(), found.end());
  }

  /// The command line outranks a model's section, which outranks the section "*".
  void add_presets(const CommandLine& line, const std::string& path) {
    require(common_.model.name.empty(), "give -m or --models-preset, not both");
    const std::map<std::string, Preset> presets = read_presets(path, line);
    const auto parse = [&](const std::string& name) {
      std::vector<std::string> words = presets.at("*").words;
      if (name != "*")
        words.insert(words.end(), presets.at(name).words.begin(), presets.at(name).words.end());
      words.insert(words.end(), line.words().begin(), line.words().end());
      ServeFlags flags;
      CommandLine section("myna serve", "", std::move(words));
      flags.declare(section);
      try {
        section.parse();
      } catch (const Error& error) {
        fail("{}, in [{}]: {}", path, name, error.what());
      }
      return flags;
    };
    common_ = parse("*");
    for (const auto& [name, preset] : presets) {
      if (name != "*") add_preset(name, parse(name)).loads_at_start = preset.loads_at_start;
    }
  }

  /// A section that names no file, and no model of the folder, is named after one on the hub.
  server::ModelSource& add_preset(const std::string& name, ServeFlags flags) {
    const auto known = std::find_if(sources.begin(), sources.end(), [&](const auto& source) {
      return source.names.front() == name;
    });
    if (flags.model.name.empty())
      flags.model.name = known == sources.end() ? name : known->location;
    if (known != sources.end()) sources.erase(known);
    std::vector<std::string> names = split_list(flags.aliases);
    names.insert(names.begin(), name);
    return add(std::move(names),
               own_flags_.emplace(name, std::move(flags)).first->second.model.name);
  }

  ServeFlags common_;
  std::map<std::string, ServeFlags> own_flags_;
};

}  // namespace

int serve_command(CommandLine& line) {
  ServeFlags flags;
  flags.declare(line);
  line.parse();
  if (flags.lists_devices) {
    print_devices();
    return 0;
  }
  if (!flags.engine.lead_ranks(flags.model)) return 0;
  require(!flags.engine.ranks || (flags.models_folder.empty() && flags.presets_file.empty()),
          "under mpirun only one model can be served: leave out --models-dir and --models-preset");
  start_service_log(flags.log_file);
  warn_of_idle_flags(line);

  const Catalogue catalogue(line, flags);
  server::ServerOptions options = flags.server;
  options.settings.version = MYNA_VERSION;
  options.settings.limits.decoded_body_bytes = options.network.max_body_bytes;
  options.settings.hub = {.token = flags.model.hub.token, .offline = flags.model.hub.offline};
  options.models.sources = catalogue.sources;
  options.models.has_default = catalogue.has_default;
  options.models.load = [&](const server::ModelSource& source) { return catalogue.load(source); };
  server::serve(std::move(options));
  return 0;
}

}  // namespace myna
