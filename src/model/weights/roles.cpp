#include "model/weights/roles.h"

#include <array>
#include <charconv>

namespace myna {
namespace {

using NameMark = std::pair<std::string_view, TensorRole>;

/// The first that a name contains gives its role.
constexpr auto name_marks = std::to_array<NameMark>({
    {"_norm.weight", TensorRole::Exact},
    {"ffn_gate_inp", TensorRole::Exact},
    {"ffn_gate_tid2eid", TensorRole::Exact},
    {"position_embd", TensorRole::Exact},
    {"token_types", TensorRole::Exact},
    {"ssm_conv1d", TensorRole::Exact},
    {"shortconv.conv", TensorRole::Exact},
    {"altup", TensorRole::Exact},
    {"laurel", TensorRole::Exact},
    {"per_layer_model_proj", TensorRole::Exact},
    {"indexer.k_proj", TensorRole::Exact},
    {"indexer.q_proj", TensorRole::Exact},
    {"attn_rel_b", TensorRole::Exact},
    {"patch_embd", TensorRole::Exact},
    {"token_embd.weight", TensorRole::Embedding},
    {"attn_v.weight", TensorRole::Value},
    {"attn_qkv.weight", TensorRole::Value},
    {"attn_kv_b.weight", TensorRole::Value},
    {"attn_q.weight", TensorRole::Query},
    {"attn_k.weight", TensorRole::Key},
    {"attn_output.weight", TensorRole::AttentionOutput},
    {"ffn_down", TensorRole::Down},
    {"ffn_gate", TensorRole::Gate},
    {"ffn_up", TensorRole::Up},
});

}  // namespace

TensorRole role_of(std::string_view name, const Tensor& tensor, bool has_output_matrix) {
  const bool is_matrix =
      tensor.row_count() > 1 && name.ends_with("weight") && !holds_integers(tensor.type);
  if (!is_matrix) return TensorRole::Exact;
  if (name == (has_output_matrix ? "output.weight" : "token_embd.weight"))
    return TensorRole::Output;
  for (const auto& [mark, role] : name_marks) {
    if (name.find(mark) != std::string_view::npos) return role;
  }
  return TensorRole::Other;
}

int layer_of(std::string_view name) {
  constexpr std::string_view mark = "blk.";
  int layer = -1;
  if (const size_t at = name.find(mark); at != std::string_view::npos) {
    std::from_chars(name.data() + at + mark.size(), name.data() + name.size(), layer);
  }
  return layer;
}

}  // namespace myna
