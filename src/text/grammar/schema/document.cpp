#include "text/grammar/schema/document.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/error.h"

namespace myna::grammar {
namespace {

constexpr size_t max_address_bytes = 4096;

bool is_among(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

std::string pointer_segment(std::string_view name) {
  std::string segment = "/";
  for (const char byte : name)
    segment += byte == '~' ? "~0" : byte == '/' ? "~1" : std::string{byte};
  return segment;
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t index = 0; index < text.size(); ++index) {
    unsigned char byte = text[index];
    if (byte == '%' && index + 2 < text.size()) {
      const char* digits = &text[index + 1];
      index += std::from_chars(digits, digits + 2, byte, 16).ptr - digits;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

/// Neither has a fragment.
std::string join_address(const std::string& base, const std::string& reference) {
  if (reference.empty()) return base;
  if (reference.find(':') < reference.find('/')) return reference;
  const size_t authority = base.find("://");
  const size_t path_start = authority == std::string::npos ? 0 : base.find('/', authority + 3);
  const std::string path = path_start == std::string::npos ? "/" : base.substr(path_start);
  const auto joined = std::filesystem::path(path.substr(0, path.rfind('/') + 1)) / reference;
  return base.substr(0, path_start) + joined.lexically_normal().generic_string();
}

std::pair<std::string, std::string> split_fragment(const std::string& reference) {
  const size_t mark = reference.find('#');
  if (mark == std::string::npos) return {reference, ""};
  return {reference.substr(0, mark), percent_decoded(std::string_view(reference).substr(mark + 1))};
}

const std::string* find_text(const Json& schema, std::string_view keyword) {
  const Json* value = find_keyword(schema, keyword);
  return value ? value->get_ptr<const std::string*>() : nullptr;
}

}  // namespace

const Json* find_keyword(const Json& schema, std::string_view keyword) {
  if (!schema.is_object()) return nullptr;
  for (const auto& [name, value] : schema.get_ref<const Json::object_t&>()) {
    // Clients write null for a keyword that is not set.
    if (name == keyword) return value.is_null() && name != "const" ? nullptr : &value;
  }
  return nullptr;
}

SchemaDocument::SchemaDocument(const Json& root, int max_nesting)
    : root_(root), max_nesting_(max_nesting) {
  index(root, {nullptr, "#", &named_.emplace("/", &root).first->first}, 0);
}

void SchemaDocument::adopt(const Json& schema, std::string_view name) {
  index(schema, {&root_, std::string(name), entries_.at(&root_).base}, 1);
}

void SchemaDocument::index(const Json& schema, const Entry& entry, int depth) {
  const auto [known, is_new] = entries_.try_emplace(&schema, entry);
  if (!is_new || !schema.is_object()) return;
  if (depth > max_nesting_) {
    reject({&schema},
           fmt::format("schemas nest more than {} deep (--max-schema-nesting)", max_nesting_));
  }
  Entry& own = known->second;
  index_names(schema, own);
  for (const auto& [keyword, value] : schema.get_ref<const Json::object_t&>()) {
    if (is_among(keyword, {"const", "enum", "default", "examples", "required", "type"})) continue;
    const std::string name = pointer_segment(keyword);
    if (value.is_array() ||
        (value.is_object() && is_among(keyword, {"properties", "patternProperties", "dependencies",
                                                 "dependentSchemas", "$defs", "definitions"}))) {
      // The list has an entry of its own, so that a long name is stored once.
      entries_.try_emplace(&value, Entry{&schema, name, own.base});
      for (const auto& item : value.items()) {
        index(item.value(), {&value, pointer_segment(item.key()), own.base}, depth + 1);
      }
    } else {
      index(value, {&schema, name, own.base}, depth + 1);
    }
  }
}

void SchemaDocument::index_names(const Json& schema, Entry& entry) {
  if (const std::string* id = find_text(schema, "$id")) {
    const auto [address, anchor] = split_fragment(*id);
    entry.base = &named_.emplace(join_address(*entry.base, address), &schema).first->first;
    if (entry.base->size() > max_address_bytes) reject({&schema, "$id"}, "is too long");
    if (!anchor.empty()) named_.emplace(*entry.base + "#" + anchor, &schema);
  }
  if (const std::string* anchor = find_text(schema, "$anchor")) {
    named_.emplace(*entry.base + "#" + *anchor, &schema);
  }
  if (const std::string* anchor = find_text(schema, "$dynamicAnchor")) {
    named_.emplace(*entry.base + "#" + *anchor, &schema);
    dynamic_anchors_.emplace(*anchor, &schema);
  }
}

std::string SchemaDocument::describe(Place place) const {
  std::string text = place.keyword.empty() ? "" : pointer_segment(place.keyword);
  for (auto entry = entries_.find(place.schema); entry != entries_.end();
       entry = entries_.find(entry->second.parent)) {
    text.insert(0, entry->second.name);
  }
  return text;
}

void SchemaDocument::reject(Place place, std::string_view reason) const {
  fail("schema {}: {}", describe(place), reason);
}

const Json* SchemaDocument::follow_pointer(const Json& resource, const std::string& pointer) {
  try {
    const Json& target = resource.at(Json::json_pointer(pointer));
    index(target, {&resource, pointer, entries_.at(&resource).base}, 1);
    return &target;
  } catch (const Json::exception&) {
    return nullptr;
  }
}

const Json& SchemaDocument::resolve(Place place, const std::string& reference) {
  const auto [relative, fragment] = split_fragment(reference);
  const bool is_anchor = !fragment.empty() && fragment[0] != '/';
  const std::string address = join_address(*entries_.at(place.schema).base, relative);
  const auto named = named_.find(is_anchor ? address + "#" + fragment : address);
  const Json* target = named == named_.end() ? nullptr
                       : is_anchor           ? named->second
                                             : follow_pointer(*named->second, fragment);
  if (!target) reject(place, fmt::format("'{}' names nothing in this document", reference));

  const std::string* anchor = find_text(*target, "$dynamicAnchor");
  if (place.keyword != "$dynamicRef" || !anchor || *anchor != fragment) return *target;
  // The outermost resource with the anchor wins, and that is known only if it is the root's.
  for (auto [rival, end] = dynamic_anchors_.equal_range(fragment); rival != end; ++rival) {
    if (entries_.at(rival->second).base == entries_.at(&root_).base) return *rival->second;
  }
  if (dynamic_anchors_.count(fragment) > 1) {
    fail(ErrorKind::Unsupported, "the target of '{}' depends on the way to it", reference);
  }
  return *target;
}

}  // namespace myna::grammar
