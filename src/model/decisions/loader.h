// Gathers a model's `DecisionModel` while its architecture file runs.
#pragma once

#include <memory>

#include "model/bind_model.h"
#include "model/binding.h"
#include "model/decision_model.h"

namespace myna {

class DecisionLoader {
 public:
  /// Defines `native.finish_decisions`, which a model with a family calls once its head is built.
  DecisionLoader(Binding& binding, const ModelSource& source);
  DecisionLoader(const DecisionLoader&) = delete;
  DecisionLoader& operator=(const DecisionLoader&) = delete;

  /// Null if the model was loaded to embed or rank.
  std::shared_ptr<const DecisionModel> finish();

 private:
  Binding& binding_;
  const ModelSource& source_;
  DecisionModel decisions_;
  bool reads_rows_ = false;
};

}  // namespace myna
