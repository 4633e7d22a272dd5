// Both forms hold a pickle whose tensors are calls of a rebuilding function on a persistent id,
// ("storage", class, key, device, elements), and the bytes of each storage under its key.
#include "checkpoint/torch/reader.h"

#include "checkpoint/torch/pickle.h"
#include "checkpoint/torch/strided.h"
#include "checkpoint/torch/zip.h"

namespace myna::torch {
namespace {

using Members = std::map<std::string_view, const Object*>;

constexpr int max_state_depth = 8;
constexpr std::string_view legacy_magic = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

bool calls(const Object& object, std::string_view module, std::string_view name_start) {
  return object.kind == Object::Kind::Call && object.callee->module == module &&
         object.callee->text.starts_with(name_start);
}

bool is_tensor(const Object& object) {
  return calls(object, "torch._utils", "_rebuild_tensor") ||
         calls(object, "torch._utils", "_rebuild_parameter");
}

bool is_dictionary(const Object& object) {
  return object.kind == Object::Kind::Dictionary || calls(object, "collections", "OrderedDict");
}

/// Where weights belong, a call of anything unknown marks a file that should not be trusted.
void refuse_other_calls(const Object& object) {
  if (object.kind != Object::Kind::Call || is_tensor(object) || is_dictionary(object)) return;
  fail(ErrorKind::Unsupported,
       "its pickle asks to call {}.{}; myna reads only tensors and runs nothing",
       object.callee->module, object.callee->text);
}

/// Those with string keys.
Members members_of(const Object& dictionary) {
  Members members;
  const auto add = [&](const Object& key, const Object& value) {
    if (key.kind == Object::Kind::Text) members[key.text] = &value;
  };
  // Python 2 passed an OrderedDict its pairs as an argument.
  if (dictionary.arguments && !dictionary.arguments->items.empty()) {
    for (const Object* pair : dictionary.arguments->item(0).items)
      add(pair->item(0), pair->item(1));
  }
  for (size_t i = 1; i < dictionary.items.size(); i += 2)
    add(*dictionary.items[i - 1], *dictionary.items[i]);
  return members;
}

/// The dictionary inside this one that holds the weights: under a usual key, or the only member.
const Object* nested_state(const Members& members) {
  for (const char* key : {"state_dict", "model_state_dict", "model", "module"}) {
    const auto found = members.find(key);
    if (found != members.end() && is_dictionary(*found->second)) return found->second;
  }
  return members.size() == 1 && is_dictionary(*members.begin()->second) ? members.begin()->second
                                                                        : nullptr;
}

Members find_state(const Object& root) {
  refuse_other_calls(root);
  require(is_dictionary(root), "it does not hold a dictionary of tensors");
  Members state = members_of(root);
  for (int depth = 0; depth < max_state_depth && nested_state(state); ++depth) {
    state = members_of(*nested_state(state));
  }
  return state;
}

const ElementType& storage_element(const Object& id) {
  const std::string_view name = id.item(1).text;
  return element_type_named(&ElementType::torch_storage_name,
                            name == "UntypedStorage" ? "ByteStorage" : name);
}

Tensor rebuild_tensor(const Object& object, const SharedFile& file, const NamedBytes& storages) {
  const Object& call =
      calls(object, "torch._utils", "_rebuild_parameter") ? object.arguments->item(0) : object;
  require(calls(call, "torch._utils", "_rebuild_tensor"), "it is not a dense tensor");
  const Object& arguments = *call.arguments;
  require(arguments.item(0).kind == Object::Kind::Persistent, "it has no storage");
  const Object& id = *arguments.item(0).arguments;
  const auto storage = storages.find(id.item(2).as_text());
  require(storage != storages.end(), "its storage {} is missing", id.item(2).text);
  const ElementType& element =
      call.callee->text == "_rebuild_tensor_v3"
          ? element_type_named(&ElementType::torch_name, arguments.item(6).text)
          : storage_element(id);
  ByteReader bytes(storage->second);
  // Before PyTorch 1.0 a storage could itself be a view: (key, offset, elements).
  if (id.items.size() > 5 && id.item(5).kind != Object::Kind::None) {
    bytes.take(id.item(5).item(1).as_integer(), element.bytes);
  }
  return view_tensor(file, bytes.take(bytes.remaining()), element,
                     {arguments.item(1).as_integer(), arguments.item(2).as_integers(),
                      arguments.item(3).as_integers()});
}

TensorMap rebuild_state(const Pickle& pickle, const SharedFile& file, const NamedBytes& storages) {
  TensorMap tensors;
  for (const auto& member : find_state(pickle.root())) {
    refuse_other_calls(*member.second);
    if (!is_tensor(*member.second)) continue;
    const std::string name(member.first);
    tensors[name] = with_context("tensor " + name,
                                 [&] { return rebuild_tensor(*member.second, file, storages); });
  }
  require(!tensors.empty(), "it holds no tensors");
  return tensors;
}

/// Entries are ARCHIVE/data.pkl, ARCHIVE/byteorder and ARCHIVE/data/KEY.
TensorMap read_zip_form(const SharedFile& file) {
  NamedBytes records, storages;
  for (const auto& [path, bytes] : zip_entries(file->bytes())) {
    const std::string_view name = path.substr(path.find('/') + 1);
    (name.starts_with("data/") ? storages[name.substr(5)] : records[name]) = bytes;
  }
  require(records.contains("data.pkl"), "not a PyTorch file: the archive has no data.pkl");
  require(as_text(records["byteorder"]) != "big", "big-endian PyTorch files are not supported");
  ByteReader reader(records["data.pkl"]);
  return rebuild_state(Pickle(reader), file, storages);
}

/// Five pickles (magic number, version, machine, state, keys), then each key's length and elements.
TensorMap read_legacy_form(const SharedFile& file) {
  constexpr size_t magic_reach = 32;
  require(as_text(file->bytes()).substr(0, magic_reach).find(legacy_magic) != legacy_magic.npos,
          "not a PyTorch file");
  ByteReader reader(file->bytes());
  const Pickle magic(reader), version(reader), machine(reader), state(reader), keys(reader);
  const Object* little_endian = members_of(machine.root())["little_endian"];
  require(!little_endian || little_endian->integer, "big-endian PyTorch files are not supported");

  std::map<std::string_view, int> element_bytes;
  for (const Object& object : state.objects()) {
    if (object.kind != Object::Kind::Persistent || object.arguments->item(0).text != "storage")
      continue;
    element_bytes[object.arguments->item(2).as_text()] = storage_element(*object.arguments).bytes;
  }
  NamedBytes storages;
  for (const Object* key : keys.root().items) {
    require(element_bytes.contains(key->as_text()), "the storage {} has no type", key->text);
    storages[key->text] = reader.take(reader.read<uint64_t>(), element_bytes[key->text]);
  }
  return rebuild_state(state, file, storages);
}

}  // namespace

TensorMap read_tensors(const std::filesystem::path& path) {
  const SharedFile file = map_model_file(path);
  TensorMap tensors = with_context(path.string(), [&] {
    return as_text(file->bytes()).starts_with("PK") ? read_zip_form(file) : read_legacy_form(file);
  });
  // The records lie between the storages, so reading them has mapped pages all over the file.
  file->release(file->bytes());
  return tensors;
}

}  // namespace myna::torch
