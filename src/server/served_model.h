// A running engine, with what the server works out about its model once.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/file_watch.h"
#include "engine/engine.h"
#include "server/settings.h"
#include "server/slot_notes.h"

namespace myna {
class GrammarCompiler;
class ReplyFormat;
struct GrammarLimits;
}  // namespace myna

namespace myna::server {

/// Where the template puts a system message, found by trying it.
enum class SystemMessages { Nowhere, FirstOnly, Anywhere };

struct ServingOptions {
  std::string name;
  RequestDefaults defaults;
  std::vector<std::filesystem::path> architecture_folders;  ///< Searched for reply formats.
  struct Adapter {
    std::string path;
    float scale = 1;
  };
  std::vector<Adapter> adapters;  ///< Already merged into the weights.
};

class ServedModel {
 public:
  ServedModel(std::unique_ptr<Engine> engine, ServingOptions options, const GrammarLimits& limits);

  const std::string& name() const { return options_.name; }
  const RequestDefaults& defaults() const { return options_.defaults; }
  const std::vector<ServingOptions::Adapter>& adapters() const { return options_.adapters; }
  Engine& engine() const { return *engine_; }
  SlotNotes& slots() const { return slots_; }
  const Model& model() const { return engine_->loaded().model; }
  const WeightTotals& weights() const { return weights_; }
  size_t file_bytes() const { return file_bytes_; }
  /// Throws once a file of weights has been changed in place, since they may still be read from it.
  void check_files() const;

  // These throw if the model has no tokenizer.
  const Tokenizer& tokenizer() const { return engine_->tokenizer(); }
  const ChatTemplate& chat_template() const;
  const ReplyFormat& reply_format() const;
  const GrammarCompiler& grammars() const;

  /// Absent for a base model.
  std::optional<std::string> template_source() const;
  std::optional<std::string> token_name(std::optional<Token> token) const;
  SystemMessages system_messages() const { return system_messages_; }

 private:
  ServingOptions options_;
  std::unique_ptr<Engine> engine_;
  WeightTotals weights_;
  size_t file_bytes_;
  FileWatch files_;
  mutable SlotNotes slots_;
  std::shared_ptr<const ReplyFormat> reply_format_;
  std::shared_ptr<const GrammarCompiler> grammars_;
  SystemMessages system_messages_ = SystemMessages::FirstOnly;
};

}  // namespace myna::server
