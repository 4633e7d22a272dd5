// A running engine, with what the server works out about its model once.
#pragma once

#include <memory>
#include <string>

#include "engine/engine.h"
#include "text/chat_template.h"

namespace myna::server {

/// Where the template puts a system message, found by trying it.
enum class SystemMessages { Nowhere, FirstOnly, Anywhere };

class ServedModel {
 public:
  ServedModel(std::string name, std::unique_ptr<Engine> engine);

  const std::string& name() const { return name_; }
  Engine& engine() const { return *engine_; }
  const Model& model() const { return engine_->loaded().model; }
  const Tokenizer& tokenizer() const { return engine_->tokenizer(); }
  const WeightTotals& weights() const { return weights_; }
  /// Throws if the model has no tokenizer, and so no template.
  const ChatTemplate& chat_template() const;
  /// Absent for a base model.
  std::optional<std::string> template_source() const;
  std::optional<std::string> token_name(std::optional<Token> token) const;
  SystemMessages system_messages() const { return system_messages_; }

 private:
  std::string name_;
  std::unique_ptr<Engine> engine_;
  WeightTotals weights_;
  SystemMessages system_messages_ = SystemMessages::FirstOnly;
};

}  // namespace myna::server
