// A loaded model, which its handle and its jobs share.
#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "api/options.h"
#include "engine/engine.h"
#include "text/reply_format.h"

namespace myna::api {

class SharedModel {
 public:
  SharedModel(std::string_view name, OptionReader& options);

  Engine& engine() { return *engine_; }
  const GrammarCompiler& grammars();
  const ReplyFormat& reply_format();

  /// Reads the options add_special and parse_special.
  std::vector<Token> encode(const char* text, size_t length, OptionReader& options) const;

 private:
  std::unique_ptr<Engine> engine_;
  std::vector<std::filesystem::path> architecture_folders_;
  // Made on first use: a model may have no tokenizer, and may never chat.
  std::mutex mutex_;
  std::unique_ptr<GrammarCompiler> grammars_;
  std::unique_ptr<ReplyFormat> reply_format_;
};

}  // namespace myna::api

struct myna_model {
  std::shared_ptr<myna::api::SharedModel> shared;
};
