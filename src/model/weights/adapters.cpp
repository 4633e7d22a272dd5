// Merges an adapter's deltas into weights, a row at a time.
#include "model/weights/adapters.h"

#include <algorithm>
#include <cmath>

#include "formats/computed.h"
#include "model/binding.h"

namespace myna {
namespace {

class DeltaRows {
 public:
  explicit DeltaRows(const LowRankDelta& delta)
      : shape_(delta.left.shape),
        rank_(delta.left.row_length()),
        height_(matrix_rows(delta.left)),
        left_(tensor_floats(delta.left)),
        right_(tensor_floats(delta.right)) {
    require(matrix_rows(delta.right) == rank_ &&
                delta.right.row_count() * height_ == delta.left.row_count() * rank_,
            "the halves {} and {} of a LoRA do not multiply", shape_text(shape_),
            shape_text(delta.right.shape));
    shape_.back() = delta.right.row_length();
    for (float& value : left_) value *= delta.scale;
  }

  const Shape& shape() const { return shape_; }

  void add_to(int64_t row, std::span<float> values) const {
    add_weighted_rows({&left_[row * rank_], static_cast<size_t>(rank_)},
                      &right_[row / height_ * rank_ * values.size()], values);
  }

 private:
  Shape shape_;
  int64_t rank_, height_;
  std::vector<float> left_, right_;
};

TensorType merged_type(const Tensor& weight) {
  if (weight.type == TensorType::F8_E4M3) return TensorType::F16;
  return format_of(weight.type).block_values == 1 ? weight.type : TensorType::Q8_0;
}

/// What brings each output's weights to DoRA's length.
std::vector<float> length_factors(const Tensor& weight, const DeltaRows& rows,
                                  const LowRankDelta& delta) {
  const int64_t outputs = delta.is_transposed ? weight.row_length() : weight.row_count();
  require(std::ssize(delta.lengths) == outputs, "it has {} magnitudes for {} outputs",
          delta.lengths.size(), outputs);
  std::vector<double> squares(outputs);
  std::vector<float> values(weight.row_length()), factors(outputs);
  for (int64_t row = 0; row < weight.row_count(); ++row) {
    decode_rows(weight, row, 1, values.data());
    rows.add_to(row, values);
    for (int64_t i = 0; i < std::ssize(values); ++i)
      squares[delta.is_transposed ? i : row] += double{values[i]} * values[i];
  }
  for (int64_t i = 0; i < outputs; ++i)
    factors[i] = squares[i] > 0 ? delta.lengths[i] / std::sqrt(squares[i]) : 0;
  return factors;
}

Tensor merged(const Tensor& weight, const LowRankDelta& delta) {
  const auto rows = std::make_shared<const DeltaRows>(delta);
  require(rows->shape() == weight.shape, "it is for a matrix of shape {}, but the model's is {}",
          shape_text(rows->shape()), shape_text(weight.shape));
  auto factors = delta.lengths.empty() ? delta.lengths : length_factors(weight, *rows, delta);
  auto change = [rows, by_column = delta.is_transposed, factors = std::move(factors)](
                    int64_t row, std::span<float> values) {
    rows->add_to(row, values);
    for (size_t i = 0; !factors.empty() && i < values.size(); ++i)
      values[i] *= factors[by_column ? i : row];
  };
  return recoded(weight, {merged_type(weight), {}, std::move(change)});
}

/// Versions of transformers nest the parts of a model that sees in different orders.
std::string without_nesting(const std::string& name) {
  std::string plain = "." + name;
  for (const std::string_view word : {".language_model.", ".model."}) {
    for (size_t at = plain.find(word); at != plain.npos; at = plain.find(word))
      plain.erase(at, word.size() - 1);
  }
  return plain;
}

/// A checkpoint may be of the bare model where the adapter is of the model with its head, which
/// puts one more word before each name, or the reverse.
std::string name_in_checkpoint(const std::string& name, const TensorMap& tensors) {
  const auto without_first_word = [](const std::string& text) {
    return text.substr(text.find('.') + 1);
  };
  if (tensors.contains(name)) return name;
  if (tensors.contains(without_first_word(name))) return without_first_word(name);
  for (const auto& entry : tensors) {
    if (without_first_word(entry.first) == name) return entry.first;
  }
  const std::string plain = without_nesting(name);
  for (const auto& entry : tensors) {
    if (without_nesting(entry.first) == plain) return entry.first;
  }
  return name;
}

}  // namespace

void merge_adapter(const Adapter& adapter, Checkpoint& checkpoint) {
  const std::string* architecture = checkpoint.metadata.text("general.architecture");
  if (architecture && !adapter.architecture.empty()) {
    require(*architecture == adapter.architecture, "it is for a {} model, not for {}",
            adapter.architecture, *architecture);
  }
  for (const auto& [name, tensor] : adapter.replacements)
    checkpoint.tensors[name_in_checkpoint(name, checkpoint.tensors)] = tensor;
  for (const auto& entry : adapter.deltas) {
    const auto weight =
        checkpoint.tensors.find(name_in_checkpoint(entry.first, checkpoint.tensors));
    require(weight != checkpoint.tensors.end(), "it changes {}, which the model lacks",
            entry.first);
    weight->second =
        with_context(entry.first, [&] { return merged(weight->second, entry.second); });
  }
}

void add_adapter_deltas(const Adapter& adapter, Checkpoint& checkpoint) {
  const bool has_lengths =
      std::any_of(adapter.deltas.begin(), adapter.deltas.end(),
                  [](const auto& entry) { return !entry.second.lengths.empty(); });
  if (has_lengths || !adapter.replacements.empty()) {
    fail(ErrorKind::Unsupported,
         "DoRA and tensors that were trained whole need the model as a Hugging Face folder, not as "
         "a GGUF file");
  }
  for (const auto& [name, delta] : adapter.deltas) {
    const auto rows = std::make_shared<const DeltaRows>(delta);
    const auto make = [rows](int64_t first, int64_t count, std::byte* out) {
      std::vector<float> values(rows->shape().back());
      for (int64_t row = first; row < first + count; ++row) {
        std::fill(values.begin(), values.end(), 0);
        rows->add_to(row, values);
        out = std::copy_n(reinterpret_cast<const std::byte*>(values.data()),
                          values.size() * sizeof(float), out);
      }
    };
    checkpoint.tensors[name] =
        computed_tensor(TensorType::F32, rows->shape(), {make, [](int64_t, int64_t) {}});
  }
}

void define_adapter_functions(Binding& binding) {
  binding.define("add_delta", [&](lua_State* lua) {
    const Binding::BoundTensor* weight = binding.tensor_at(lua, 1);
    const Binding::BoundTensor* delta = binding.tensor_at(lua, 2);
    if (!weight || !delta) fail("an adapter can change only a tensor");
    require(weight->tensor.shape == delta->tensor.shape,
            "the adapter is for a matrix of shape {}, but the model's is {}",
            shape_text(delta->tensor.shape), shape_text(weight->tensor.shape));
    return binding.push_view(lua, "add_delta", [&] {
      return summed(weight->tensor, delta->tensor, merged_type(weight->tensor));
    });
  });
}

}  // namespace myna
