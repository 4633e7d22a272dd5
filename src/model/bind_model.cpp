#include "model/bind_model.h"

#include "model/binding.h"
#include "model/decisions/loader.h"
#include "model/folded_tokens.h"
#include "model/lua_values.h"

namespace myna {
namespace {

/// The `Request` of runtime/build.lua.
void push_request(lua_State* lua, const ModelOptions& options) {
  lua_newtable(lua);
  push(lua, int64_t{options.context_length});
  lua_setfield(lua, -2, "context_length");
  lua_pushboolean(lua, options.expose_layers);
  lua_setfield(lua, -2, "exposes_layers");
  lua_pushboolean(lua, options.embeds);
  lua_setfield(lua, -2, "embeds");
  lua_pushboolean(lua, options.drafts);
  lua_setfield(lua, -2, "drafts");
  push(lua, options.overrides);
  lua_setfield(lua, -2, "overrides");
  if (options.pooling) {
    push(lua, static_cast<int64_t>(*options.pooling));
    lua_setfield(lua, -2, "pooling");
  }
}

/// From the table on top of the stack.
void read_description(lua_State* lua, Model& model) {
  const int table = lua_gettop(lua);
  const auto has = [&](const char* name) {
    lua_settop(lua, table);
    lua_getfield(lua, table, name);
    return lua_toboolean(lua, -1) != 0;
  };
  const auto integer = [&](const char* name) { return has(name) ? read_int(lua, -1) : 0; };
  model.context_length = integer("context_length");
  model.context_is_fixed = has("context_is_fixed");
  model.depends_on_context = has("depends_on_context");
  model.vocabulary_size = integer("vocabulary_size");
  model.width = integer("width");
  model.layers = integer("layers");
  if (!has("pooled_width")) return;
  model.embedder = {.pooling = static_cast<Pooling>(integer("pooling")),
                    .width = integer("pooled_width"),
                    .normalises = has("normalises"),
                    .gives_scores = has("gives_scores"),
                    .is_bidirectional = has("is_bidirectional")};
}

}  // namespace

Model bind_model(const ModelSource& source, const Architecture& architecture,
                 const ModelOptions& options) {
  Model model{.architecture = architecture.name};
  for (const auto& entry : source.checkpoint.metadata.entries) {
    const bool is_for_text =
        entry.first.starts_with("tokenizer.") || entry.first.starts_with("myna.tokenizer.");
    if (!is_for_text) model.metadata.entries.insert(entry);
  }

  Sandbox sandbox(source.checkpoint.tensors.size());
  Binding binding(sandbox, model, source.checkpoint);
  sandbox.define("files", [&](lua_State* lua) { return push(lua, source.registry.files); });
  sandbox.define("set_metadata", [&](lua_State* lua) {
    model.metadata.entries.insert_or_assign(read_text(lua, 1), read_metadata_value(lua, 2));
    return 0;
  });

  sandbox.define("folded_tokens", [&](lua_State* lua) {
    const auto tokenizer =
        source.checkpoint.path.empty() ? nullptr : load_tokenizer(source.checkpoint);
    return tokenizer ? push(lua, folded_tokens(*tokenizer)) : 0;
  });

  DecisionLoader decisions(binding, source);

  sandbox.run([&](lua_State* lua) {
    sandbox.push_runtime_function("build", "model");
    push(lua, architecture.files[0]);
    source.config ? push(lua, *source.config) : push(lua, model.metadata);
    lua_pushboolean(lua, !source.config);
    push_request(lua, options);
    lua_call(lua, 4, 1);
    read_description(lua, model);
  });
  model.architecture = *model.metadata.text("general.architecture");
  model.decisions = decisions.finish();
  return model;
}

}  // namespace myna
