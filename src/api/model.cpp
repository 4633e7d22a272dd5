#include "api/model.h"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "api/boundary.h"
#include "checkpoint/hub.h"
#include "engine/placement/device_list.h"

namespace myna::api {
namespace {

void read_cache_type(OptionReader& options, std::string_view name, TensorType& type) {
  const std::vector<std::string_view> names = {"f32", "f16", "bf16", "q8_0", "q4_0"};
  if (const auto index = options.choice(name, names)) {
    type = tensor_type_named(names[*index]).value_or(type);
  }
}

EngineOptions read_engine_options(OptionReader& options) {
  EngineOptions engine;
  options.read("context_length", engine.context_length, 0);
  options.read("max_sequences", engine.max_sequences, 1);
  options.read("batch_tokens", engine.batch_tokens, 1);
  read_cache_type(options, "key_type", engine.key_type);
  read_cache_type(options, "value_type", engine.value_type);
  return engine;
}

LoadOptions read_load_options(OptionReader& options) {
  LoadOptions loading;
  std::vector<std::string> folders;
  options.read("architectures", folders);
  loading.model.architecture_folders.assign(folders.begin(), folders.end());
  options.read("chat_template", loading.chat_template);
  options.read("embeddings", loading.model.embeds);
  if (const auto pooling = options.choice("pooling", {"none", "mean", "cls", "last"})) {
    loading.model.pooling = static_cast<Pooling>(*pooling);
  }
  return loading;
}

/// A copy for `myna_free`, with a zero after it.
template <class Value>
Value* copy_for_caller(std::span<const Value> values) {
  auto* copy = static_cast<Value*>(std::calloc(values.size() + 1, sizeof(Value)));
  if (!copy) throw std::bad_alloc();
  std::copy(values.begin(), values.end(), copy);
  return copy;
}

}  // namespace

SharedModel::SharedModel(std::string_view name, OptionReader& options) {
  EngineOptions engine = read_engine_options(options);
  LoadOptions loading = read_load_options(options);
  loading.model.context_length = engine.context_length;
  std::string device_name = "auto";
  HubOptions hub;
  options.read("device", device_name);
  options.read("threads", engine.placement.threads, 0);
  options.read("offline", hub.offline);
  options.refuse_others();

  const std::unique_ptr<Device> device = open_devices(device_name, engine.placement);
  engine_ =
      std::make_unique<Engine>(load_model_files(locate_model(name, hub), loading), *device, engine);
  architecture_folders_ = loading.model.architecture_folders;
}

const GrammarCompiler& SharedModel::grammars() {
  const std::lock_guard lock(mutex_);
  if (!grammars_) grammars_ = std::make_unique<GrammarCompiler>(engine_->loaded().tokenizer);
  return *grammars_;
}

const ReplyFormat& SharedModel::reply_format() {
  const LoadedModel& loaded = engine_->loaded();
  require(loaded.chat_template != nullptr, "{} has no tokenizer", loaded.path.string());
  const std::lock_guard lock(mutex_);
  if (!reply_format_) {
    reply_format_ = std::make_unique<ReplyFormat>(*loaded.chat_template, loaded.tokenizer,
                                                  architecture_folders_);
  }
  return *reply_format_;
}

std::vector<Token> SharedModel::encode(const char* text, size_t length,
                                       OptionReader& options) const {
  EncodeOptions encoding;
  options.read("add_special", encoding.add_special);
  options.read("parse_special", encoding.parse_special);
  const auto bytes = given(text, length, "text");
  return engine_->tokenizer().encode({std::string(bytes.begin(), bytes.end())}, encoding);
}

}  // namespace myna::api

myna_error* myna_load(const char* name, const myna_options* options, myna_model** model) {
  using namespace myna::api;
  return guarded([&] {
    myna_model*& loaded = output(model, "model");
    OptionReader reader(options);
    loaded = new myna_model{std::make_shared<SharedModel>(given(name, "name"), reader)};
  });
}

void myna_model_free(myna_model* model) { delete model; }

int32_t myna_context_length(const myna_model* model) {
  return model ? model->shared->engine().context_length() : 0;
}

int32_t myna_vocabulary_size(const myna_model* model) {
  return model ? model->shared->engine().loaded().model.vocabulary_size : 0;
}

int32_t myna_embedding_width(const myna_model* model) {
  if (!model) return 0;
  return model->shared->engine().loaded().model.embedder.value_or(myna::Embedder()).width;
}

myna_error* myna_tokenize(myna_model* model, const char* text, size_t length,
                          const myna_options* options, myna_token** tokens, size_t* count) {
  using namespace myna::api;
  return guarded([&] {
    output(tokens, "tokens");
    output(count, "count");
    OptionReader reader(options);
    const auto encoded = given(model, "model")->shared->encode(text, length, reader);
    reader.refuse_others();
    *tokens = copy_for_caller<myna_token>(encoded);
    *count = encoded.size();
  });
}

myna_error* myna_detokenize(myna_model* model, const myna_token* tokens, size_t count,
                            const myna_options* options, char** text, size_t* length) {
  using namespace myna::api;
  return guarded([&] {
    output(text, "text");
    output(length, "length");
    OptionReader reader(options);
    bool show_special = false;
    reader.read("show_special", show_special);
    reader.refuse_others();
    const myna::Tokenizer& tokenizer = given(model, "model")->shared->engine().tokenizer();
    const int size = std::max(tokenizer.size(), myna_vocabulary_size(model));
    for (const myna_token token : given(tokens, count, "tokens")) {
      myna::require(token >= 0 && token < size, "the token {} is outside 0 to {}", token, size - 1);
    }
    const std::string decoded = tokenizer.decode({tokens, count}, show_special);
    *text = copy_for_caller<char>(decoded);
    *length = decoded.size();
  });
}
