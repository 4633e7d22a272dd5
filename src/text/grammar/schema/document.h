// The schemas within one JSON document: where each lies, and what its references name.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "text/grammar/schema/formula.h"

namespace myna::grammar {

class SchemaDocument {
 public:
  /// The document must outlive this object.
  SchemaDocument(const Json& root, int max_nesting);

  /// Makes known a schema that lies where none was expected. Nothing changes for one that is known.
  void adopt(const Json& schema, std::string_view name);

  /// As "#/properties/tags/uniqueItems".
  std::string describe(Place place) const;
  [[noreturn]] void reject(Place place, std::string_view reason) const;

  /// The target of a `$ref` or `$dynamicRef`. Nothing is fetched, so it must be in the document.
  const Json& resolve(Place place, const std::string& reference);

 private:
  struct Entry {
    const Json* parent = nullptr;
    std::string name;
    const std::string* base = nullptr;  ///< The address against which its references resolve.
  };

  void index(const Json& schema, const Entry& entry, int depth);
  void index_names(const Json& schema, Entry& entry);
  const Json* follow_pointer(const Json& resource, const std::string& pointer);

  const Json& root_;
  int max_nesting_;
  std::unordered_map<const Json*, Entry> entries_;
  std::map<std::string, const Json*> named_;  ///< By "address" and by "address#anchor".
  std::multimap<std::string, const Json*> dynamic_anchors_;
};

/// The value of a keyword, or null if it is absent.
const Json* find_keyword(const Json& schema, std::string_view keyword);

}  // namespace myna::grammar
