// What is known of an architecture's numbers. tests/parity/check.py gathers it, into
// evidence/NAME.json beside the architecture's file.
#pragma once

#include <map>
#include <optional>

#include "model/model.h"
#include "model/registry.h"

namespace myna {

struct ClassEvidence {
  std::string reference;  ///< A version of transformers, or "own reading".
  int cases = 0;
  /// Who made the GGUF files that agreed too: "llama.cpp", or a script after the "specification".
  std::vector<std::string> gguf;
  double largest_error = 0;
  std::vector<std::string> real_weights;
};

/// The config and the shapes of a small checkpoint.
struct Sample {
  struct Entry {
    std::string name;
    Shape shape;
    bool holds_integers = false;
  };
  std::string name;
  Config config;
  std::vector<Entry> tensors;
};

struct Evidence {
  bool is_stale = false;  ///< It was gathered on other texts of the architecture's files.
  std::map<std::string, ClassEvidence> classes;
  std::vector<Sample> samples;
};

/// From the user's folders, or else built in. Evidence that is not stale is preferred.
std::optional<Evidence> find_evidence(const Architecture& architecture,
                                      const std::vector<std::filesystem::path>& folders);

/// With seeded random weights.
Model sample_model(const Registry& registry, const Architecture& architecture, const Sample& sample,
                   const ModelOptions& options = {});

}  // namespace myna
