// The stack machine of pickle protocols 2 to 5. Opcodes have the names of Python's pickletools.
#include "checkpoint/torch/pickle.h"

#include <unordered_map>

namespace myna::torch {
namespace {

using Kind = Object::Kind;

constexpr size_t max_objects = size_t{1} << 23;

enum Opcode : uint8_t {
  Mark = '(',
  EmptyTuple = ')',
  Stop = '.',
  Pop = '0',
  PopMark = '1',
  Dup = '2',
  BinBytes = 'B',
  ShortBinBytes = 'C',
  BinFloat = 'G',
  BinInt = 'J',
  BinInt1 = 'K',
  BinInt2 = 'M',
  None = 'N',
  BinPersId = 'Q',
  Reduce = 'R',
  BinString = 'T',
  ShortBinString = 'U',
  BinUnicode = 'X',
  EmptyList = ']',
  Append = 'a',
  Build = 'b',
  Global = 'c',
  Appends = 'e',
  BinGet = 'h',
  LongBinGet = 'j',
  BinPut = 'q',
  LongBinPut = 'r',
  SetItem = 's',
  Tuple = 't',
  SetItems = 'u',
  EmptyDict = '}',
  Proto = 0x80,
  NewObj = 0x81,
  Tuple1 = 0x85,
  Tuple2 = 0x86,
  Tuple3 = 0x87,
  NewTrue = 0x88,
  NewFalse = 0x89,
  Long1 = 0x8a,
  ShortBinUnicode = 0x8c,
  BinUnicode8 = 0x8d,
  BinBytes8 = 0x8e,
  EmptySet = 0x8f,
  AddItems = 0x90,
  FrozenSet = 0x91,
  StackGlobal = 0x93,
  Memoize = 0x94,
  Frame = 0x95,
  ByteArray8 = 0x96,
};

class Machine {
 public:
  Machine(ByteReader& reader, std::deque<Object>& objects) : reader_(reader), objects_(objects) {}

  const Object* run() {
    for (uint8_t opcode; (opcode = reader_.read<uint8_t>()) != Stop;) {
      if (!push_constant(opcode) && !build_object(opcode) && !move_objects(opcode)) {
        fail("the pickle has the unsupported opcode {:#04x} at byte {}", opcode,
             reader_.position() - 1);
      }
    }
    return pop();
  }

 private:
  bool push_constant(uint8_t opcode) {
    switch (opcode) {
      case None: push({}); break;
      case NewFalse: push({Kind::Integer, 0}); break;
      case NewTrue: push({Kind::Integer, 1}); break;
      case BinInt: push({Kind::Integer, reader_.read<int32_t>()}); break;
      case BinInt1: push({Kind::Integer, reader_.read<uint8_t>()}); break;
      case BinInt2: push({Kind::Integer, reader_.read<uint16_t>()}); break;
      case Long1: push_long(reader_.take(reader_.read<uint8_t>())); break;
      case BinFloat: push({Kind::Float, reader_.read<int64_t>()}); break;
      case ShortBinString:
      case ShortBinBytes:
      case ShortBinUnicode: push_text(reader_.read<uint8_t>()); break;
      case BinString:
      case BinBytes:
      case BinUnicode: push_text(reader_.read<uint32_t>()); break;
      case BinBytes8:
      case ByteArray8:
      case BinUnicode8: push_text(reader_.read<uint64_t>()); break;
      case EmptyTuple:
      case EmptyList:
      case EmptySet: push({Kind::Sequence}); break;
      case EmptyDict: push({Kind::Dictionary}); break;
      default: return false;
    }
    return true;
  }

  bool build_object(uint8_t opcode) {
    switch (opcode) {
      case Tuple1:
      case Tuple2:
      case Tuple3: push({.kind = Kind::Sequence, .items = pop_last(opcode - Tuple1 + 1)}); break;
      case Tuple:
      case FrozenSet: push({.kind = Kind::Sequence, .items = pop_to_mark()}); break;
      case Append: extend_top(pop_last(1)); break;
      case SetItem: extend_top(pop_last(2)); break;
      case Appends:
      case AddItems:
      case SetItems: extend_top(pop_to_mark()); break;
      case Global: {
        const std::string_view module = reader_.line();
        push({.kind = Kind::Global, .text = reader_.line(), .module = module});
        break;
      }
      case StackGlobal: {
        const auto names = pop_last(2);
        push({.kind = Kind::Global, .text = names[1]->as_text(), .module = names[0]->as_text()});
        break;
      }
      case Reduce:
      case NewObj: {
        const auto call = pop_last(2);
        push({.kind = Kind::Call, .callee = call[0], .arguments = call[1]});
        break;
      }
      case BinPersId: push({.kind = Kind::Persistent, .arguments = pop()}); break;
      default: return false;
    }
    return true;
  }

  bool move_objects(uint8_t opcode) {
    switch (opcode) {
      case Proto: reader_.take(1); break;
      case Frame: reader_.take(8); break;
      case Mark: marks_.push_back(stack_.size()); break;
      case Build:  // An object's attributes never hold weights.
      case Pop: pop(); break;
      case PopMark: pop_to_mark(); break;
      case Dup: stack_.push_back(top()); break;
      case BinPut: remember(reader_.read<uint8_t>()); break;
      case LongBinPut: remember(reader_.read<uint32_t>()); break;
      case Memoize: remember(memo_.size()); break;
      case BinGet: recall(reader_.read<uint8_t>()); break;
      case LongBinGet: recall(reader_.read<uint32_t>()); break;
      default: return false;
    }
    return true;
  }

  void push(Object object) {
    require(objects_.size() < max_objects, "the pickle passes the limit of {} objects",
            max_objects);
    stack_.push_back(&objects_.emplace_back(std::move(object)));
  }

  void push_text(uint64_t length) { push({.kind = Kind::Text, .text = reader_.text(length)}); }

  /// An integer too long for 64 bits is kept as its bytes.
  void push_long(std::span<const std::byte> bytes) {
    if (bytes.size() > sizeof(int64_t)) return push({.kind = Kind::Text, .text = as_text(bytes)});
    int64_t value = !bytes.empty() && bytes.back() >= std::byte{0x80} ? -1 : 0;
    std::memcpy(&value, bytes.data(), bytes.size());
    push({Kind::Integer, value});
  }

  Object* top() {
    require(!stack_.empty(), "the pickle is damaged: its stack is empty");
    return stack_.back();
  }

  const Object* pop() { return pop_last(1).front(); }

  std::vector<const Object*> pop_last(size_t count) {
    require(count <= stack_.size(), "the pickle is damaged: its stack is too short");
    std::vector<const Object*> popped(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }

  std::vector<const Object*> pop_to_mark() {
    require(!marks_.empty(), "the pickle is damaged: a mark is missing");
    const size_t mark = marks_.back();
    marks_.pop_back();
    return pop_last(stack_.size() - mark);
  }

  void extend_top(const std::vector<const Object*>& added) {
    std::vector<const Object*>& items = top()->items;
    items.insert(items.end(), added.begin(), added.end());
  }

  void remember(size_t key) { memo_[key] = top(); }

  void recall(size_t key) {
    const auto found = memo_.find(key);
    require(found != memo_.end(), "the pickle is damaged: it never stored object {}", key);
    stack_.push_back(found->second);
  }

  ByteReader& reader_;
  std::deque<Object>& objects_;
  std::vector<Object*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<size_t, Object*> memo_;
};

}  // namespace

const Object& Object::item(size_t index) const {
  require(kind == Kind::Sequence && index < items.size(),
          "the pickle lacks an expected sequence of {} items", index + 1);
  return *items[index];
}

int64_t Object::as_integer() const {
  require(kind == Kind::Integer, "the pickle lacks an expected integer");
  return integer;
}

std::string_view Object::as_text() const {
  require(kind == Kind::Text, "the pickle lacks an expected string");
  return text;
}

std::vector<int64_t> Object::as_integers() const {
  // torch.Size is pickled as a call on a tuple.
  const Object& list = kind == Kind::Call ? arguments->item(0) : *this;
  require(list.kind == Kind::Sequence, "the pickle lacks an expected list of integers");
  std::vector<int64_t> integers;
  integers.reserve(list.items.size());
  for (const Object* element : list.items) integers.push_back(element->as_integer());
  return integers;
}

Pickle::Pickle(ByteReader& reader) : root_(Machine(reader, objects_).run()) {}

}  // namespace myna::torch
