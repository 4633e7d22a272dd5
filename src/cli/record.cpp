#include "cli/record.h"

#include <nlohmann/json.hpp>

#include "base/json.h"

namespace myna {
namespace {

struct RecordValueToJson {
  Json operator()(std::monostate /*none*/) const { return nullptr; }
  Json operator()(const auto& value) const { return value; }
};

}  // namespace

std::string record_json(const Record& record, int indent) {
  Json object = Json::object();
  for (const auto& [name, value] : record) object[name] = std::visit(RecordValueToJson(), value);
  return dump_json(object, indent);
}

}  // namespace myna
