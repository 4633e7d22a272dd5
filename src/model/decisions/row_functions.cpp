// Native functions that run the backbone and the head. Rows stay here, and Lua holds their numbers.
#include <algorithm>
#include <memory>

#include "base/error.h"
#include "model/decisions/session.h"
#include "model/lua_values.h"

namespace myna::decisions {
namespace {

/// Bounds what a family can take outside the interpreter's own cap.
constexpr size_t most_row_bytes = size_t{4} << 30;

class RowStore {
 public:
  /// Pushes the row's number.
  int push_row(lua_State* lua, std::span<const float> row) {
    bytes_ += row.size_bytes() + sizeof(std::vector<float>);
    require(bytes_ <= most_row_bytes, "the request needs more than {} MiB of the model's rows",
            most_row_bytes >> 20);
    rows_.emplace_back(row.begin(), row.end());
    return push(lua, first_number_ + std::ssize(rows_) - 1);
  }

  std::span<const float> at(lua_State* lua, int index) const {
    const int64_t number = read_integer(lua, index);
    require(number >= first_number_ && number - first_number_ < std::ssize(rows_),
            "a row lasts only until the next call of rows");
    return rows_[number - first_number_];
  }

  void clear() {
    first_number_ += std::ssize(rows_);
    rows_.clear();
    bytes_ = 0;
  }

 private:
  std::vector<std::vector<float>> rows_;
  int64_t first_number_ = 1;
  size_t bytes_ = 0;
};

/// Empty if the table has no such field.
std::vector<int32_t> integers_under(lua_State* lua, int table, const char* name) {
  std::vector<int32_t> integers;
  if (lua_getfield(lua, table, name) != LUA_TNIL) {
    for_each_item(lua, lua_gettop(lua), [&](int item) { integers.push_back(read_int(lua, item)); });
  }
  lua_pop(lua, 1);
  return integers;
}

/// The time that the model takes is not the script's.
std::vector<std::vector<float>> read_all(Session& session, std::vector<Reading> readings) {
  std::vector<std::vector<float>> results = session.host.read(std::move(readings));
  session.sandbox.restart_clock();
  return results;
}

/// ({tokens, labels}...) -> the logits of each one's labels.
int read_logits(Session& session, lua_State* lua) {
  std::vector<Reading> readings;
  for_each_item(lua, 1, [&](int item) {
    readings.push_back({integers_under(lua, item, "tokens"), integers_under(lua, item, "labels")});
    require(!readings.back().labels.empty(), "a prompt needs labels");
  });
  lua_newtable(lua);
  for (const std::vector<float>& logits : read_all(session, std::move(readings))) {
    push(lua, std::vector<double>(logits.begin(), logits.end()));
    append_item(lua);
  }
  return 1;
}

/// ({tokens, positions}...) -> each one's rows at its positions, which count from 1, or at all.
int read_rows(Session& session, RowStore& store, lua_State* lua) {
  const size_t width = session.model.embedder ? session.model.embedder->width : 0;
  require(width > 0, "only a family that defines rows can read them");
  std::vector<Reading> readings;
  std::vector<std::vector<int32_t>> wanted;
  for_each_item(lua, 1, [&](int item) {
    Reading& reading = readings.emplace_back(Reading{integers_under(lua, item, "tokens")});
    std::vector<int32_t>& positions = wanted.emplace_back(integers_under(lua, item, "positions"));
    const auto length = static_cast<int32_t>(reading.prompt.size());
    if (positions.empty()) {
      for (int32_t position = 1; position <= length; ++position) positions.push_back(position);
    }
    require(!positions.empty() && std::is_sorted(positions.begin(), positions.end()) &&
                positions.front() >= 1 && positions.back() <= length,
            "positions must ascend, and lie in their prompt");
    reading.first_row = positions.front() - 1;
  });
  store.clear();
  const std::vector<std::vector<float>> results = read_all(session, std::move(readings));
  lua_newtable(lua);
  for (size_t i = 0; i < results.size(); ++i) {
    lua_newtable(lua);
    for (const int32_t position : wanted[i]) {
      store.push_row(lua, std::span(results[i]).subspan((position - wanted[i][0]) * width, width));
      append_item(lua);
    }
    append_item(lua);
  }
  return 1;
}

/// (entry, inputs) -> the rows of each result. An input is a token, or rows to put side by side.
int run_head(Session& session, RowStore& store, lua_State* lua) {
  std::vector<Token> tokens;
  Matrix rows{.width = 0};
  for_each_item(lua, 2, [&](int input) {
    if (!lua_istable(lua, input)) return tokens.push_back(read_int(lua, input));
    const size_t start = rows.values.size();
    for_each_item(lua, input, [&](int part) {
      const std::span<const float> row = store.at(lua, part);
      require(rows.values.size() * sizeof(float) < most_row_bytes, "the inputs are too large");
      rows.values.insert(rows.values.end(), row.begin(), row.end());
    });
    if (start == 0) rows.width = rows.values.size();
    require(rows.values.size() - start == rows.width, "the inputs must have one width");
  });
  const std::vector<Matrix> results = session.host.run_head(read_text(lua, 1), tokens, rows);
  session.sandbox.restart_clock();
  luaL_checkstack(lua, static_cast<int>(results.size()) + 2, "an entry point has too many results");
  for (const Matrix& result : results) {
    lua_newtable(lua);
    for (size_t start = 0; start < result.values.size(); start += result.width) {
      store.push_row(lua, std::span(result.values).subspan(start, result.width));
      append_item(lua);
    }
  }
  return static_cast<int>(results.size());
}

int push_mean(RowStore& store, lua_State* lua) {
  std::vector<double> sum;
  double count = 0;
  for_each_item(lua, 1, [&](int item) {
    const std::span<const float> row = store.at(lua, item);
    if (count++ == 0) sum.resize(row.size());
    require(row.size() == sum.size(), "the rows of a mean must have one width");
    for (size_t i = 0; i < row.size(); ++i) sum[i] += row[i];
  });
  for (double& value : sum) value /= count;
  return store.push_row(lua, std::vector<float>(sum.begin(), sum.end()));
}

}  // namespace

void define_row_functions(Session& session) {
  const auto store = std::make_shared<RowStore>();
  session.define("logits", [&](lua_State* lua) { return read_logits(session, lua); });
  session.define("rows",
                 [&session, store](lua_State* lua) { return read_rows(session, *store, lua); });
  session.define("run",
                 [&session, store](lua_State* lua) { return run_head(session, *store, lua); });
  session.define("mean", [store](lua_State* lua) { return push_mean(*store, lua); });
  session.define("row", [store](lua_State* lua) {
    const std::vector<double> numbers = read_numbers(lua, 1);
    return store->push_row(lua, std::vector<float>(numbers.begin(), numbers.end()));
  });
  session.define("numbers", [store](lua_State* lua) {
    const std::span<const float> row = store->at(lua, 1);
    return push(lua, std::vector<double>(row.begin(), row.end()));
  });
}

}  // namespace myna::decisions
