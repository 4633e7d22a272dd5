// Reads a Python pickle as plain data. A call that it asks for is recorded and never made.
#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "checkpoint/byte_reader.h"

namespace myna::torch {

/// Objects may be shared and may form cycles. Text points into the pickle's bytes.
struct Object {
  enum class Kind { None, Integer, Float, Text, Sequence, Dictionary, Global, Call, Persistent };

  Kind kind = Kind::None;
  int64_t integer = 0;
  std::string_view text;    ///< Also a Global's name.
  std::string_view module;  ///< A Global's.
  const Object* callee = nullptr;
  /// A Call's sequence of arguments, or the id of a Persistent object, which lives outside.
  const Object* arguments = nullptr;
  /// A Sequence's items, or the alternating keys and values of a Dictionary or a Call's result.
  std::vector<const Object*> items;

  /// These refuse an object of another kind.
  const Object& item(size_t index) const;
  int64_t as_integer() const;
  std::string_view as_text() const;
  std::vector<int64_t> as_integers() const;
};

class Pickle {
 public:
  /// Leaves the reader after the pickle's end.
  explicit Pickle(ByteReader& reader);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const Object& root() const { return *root_; }
  const std::deque<Object>& objects() const { return objects_; }

 private:
  std::deque<Object> objects_;
  const Object* root_;
};

}  // namespace myna::torch
