// Reads the options of one call.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "myna.h"

namespace myna::api {

class OptionReader {
 public:
  explicit OptionReader(const myna_options* options) : options_(options) {}

  /// Null if it is not set.
  const Json* find(std::string_view name);

  // Each leaves the target alone if the option is not set.
  void read(std::string_view name, bool& target);
  void read(std::string_view name, float& target);
  void read(std::string_view name, int& target, int least);
  void read(std::string_view name, std::optional<int>& target);
  void read(std::string_view name, std::optional<uint64_t>& target);
  void read(std::string_view name, std::string& target);
  /// Takes one text too.
  void read(std::string_view name, std::vector<std::string>& target);

  /// The index of the option's text among the choices.
  std::optional<size_t> choice(std::string_view name, const std::vector<std::string_view>& choices);

  /// Fails if an option is set that nothing asked for.
  void refuse_others() const;

 private:
  const myna_options* options_;
  std::set<std::string_view> known_;
};

}  // namespace myna::api
