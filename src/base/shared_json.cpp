#include "base/shared_json.h"

#include <nlohmann/json.hpp>

namespace myna {
namespace {

void empty_from_the_leaves(Json& value) {
  if (!value.is_structured()) return;
  for (Json& child : value) empty_from_the_leaves(child);
  value.clear();
}

}  // namespace

std::shared_ptr<const Json> share_json(Json&& value) {
  struct Document {
    ~Document() { empty_from_the_leaves(root); }
    Json root;
  };
  const auto document = std::make_shared<Document>();
  document->root = std::move(value);
  return {document, &document->root};
}

}  // namespace myna
