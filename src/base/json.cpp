#include "base/json.h"

#include <nlohmann/json.hpp>

#include <unordered_map>
#include <vector>

#include "base/error.h"

namespace myna {
namespace {

// The library's own builder searches an ordered object for every new key, which is quadratic, and
// has no depth limit.
class TreeBuilder {
 public:
  explicit TreeBuilder(std::string_view origin) : origin_(origin) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(Json::number_integer_t value) { return add(value); }
  bool number_unsigned(Json::number_unsigned_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  bool binary(Json::binary_t& /*value*/) { return false; }
  bool start_object(size_t /*size*/) { return open(); }
  bool start_array(size_t /*size*/) { return open(); }

  bool key(std::string& name) {
    open_.back().keys.push_back(std::move(name));
    return true;
  }

  bool end_array() { return add(std::move(close().values)); }

  bool end_object() {
    Container members = close();
    Json::object_t object;
    object.reserve(members.keys.size());
    std::unordered_map<std::string_view, size_t> seen;
    for (size_t i = 0; i < members.keys.size(); ++i) {
      const auto [place, is_new] = seen.try_emplace(members.keys[i], object.size());
      if (is_new) {
        object.emplace_back(members.keys[i], std::move(members.values[i]));
      } else {
        object.data()[place->second].second = std::move(members.values[i]);
      }
    }
    return add(std::move(object));
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) {
    const std::string_view message = error.what();
    fail("{} is not valid JSON: {}", origin_, message.substr(message.find(']') + 2, 300));
  }

  Json take() { return std::move(result_); }

 private:
  struct Container {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool open() {
    require(open_.size() < max_json_depth, "{} nests JSON deeper than the limit of {}", origin_,
            max_json_depth);
    open_.emplace_back();
    return true;
  }

  Container close() {
    Container top = std::move(open_.back());
    open_.pop_back();
    return top;
  }

  bool add(Json value) {
    (open_.empty() ? result_ : open_.back().values.emplace_back()) = std::move(value);
    return true;
  }

  std::string_view origin_;
  std::vector<Container> open_;
  Json result_;
};

}  // namespace

Json parse_json(std::string_view text, std::string_view origin) {
  TreeBuilder builder(origin);
  Json::sax_parse(text, &builder);
  return builder.take();
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace myna
