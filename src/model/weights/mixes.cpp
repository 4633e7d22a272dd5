#include "model/weights/mixes.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.h"

namespace myna {
namespace mixing {
namespace {

using enum TensorType;
using enum TensorRole;
using Choice = std::optional<TensorType>;
constexpr Choice usual = std::nullopt;

Choice when(bool condition, TensorType type, Choice otherwise = usual) {
  return condition ? type : otherwise;
}
bool is_early(const MixPlace& at) { return at.index < at.count / 8; }
bool is_late(const MixPlace& at) { return at.index >= 7 * at.count / 8; }
bool shares_keys(const MixPlace& at) { return at.heads_per_key >= 4; }
Choice shared_values(const MixPlace& at, TensorType type) {
  return when(at.role == Value && shares_keys(at), type);
}
Choice early_down(const MixPlace& at, TensorType type) {
  return when(at.role == Down && is_early(at), type);
}

template <TensorType wider>
Choice legacy(const MixPlace& at) {
  return at.has_importance ? early_down(at, wider) : usual;
}

Choice ternary(const MixPlace& at) { return when(at.role == Embedding, Q4_K); }

Choice q2_k(const MixPlace& at) {
  if (at.role == Value) return shares_keys(at) ? Q4_K : Q3_K;
  return when(at.role == Down || at.role == AttentionOutput, Q3_K);
}

Choice q2_k_s(const MixPlace& at) {
  return at.role == Value ? shared_values(at, Q4_K) : early_down(at, Q4_K);
}

Choice q3_k_m(const MixPlace& at) {
  if (at.role == Value) return at.index < 2 ? Q5_K : Q4_K;
  if (at.role == Down) return at.index < at.count / 16 ? Q5_K : Q4_K;
  return when(at.role == AttentionOutput, Q4_K);
}

Choice q3_k_l(const MixPlace& at) {
  return when(at.role == Value || at.role == Down || at.role == AttentionOutput, Q5_K);
}

Choice q4_k_s(const MixPlace& at) {
  return when(at.role == Value && at.index < 4, Q5_K, early_down(at, Q5_K));
}

Choice k_medium(const MixPlace& at) {
  const bool gets_more = is_early(at) || is_late(at) || (at.index - at.count / 8) % 3 == 2;
  return when((at.role == Value || at.role == Down) && gets_more, Q6_K);
}

Choice iq4(const MixPlace& at) {
  if (at.role == Value) return shared_values(at, Q5_K);
  return at.has_importance ? usual : early_down(at, Q5_K);
}

Choice iq3_m(const MixPlace& at) {
  if (at.role == Down && at.experts == 8 && k_medium(at)) return Q4_K;
  return when(at.role == Value || at.role == AttentionOutput, Q4_K, early_down(at, Q4_K));
}

Choice iq3_s(const MixPlace& at) { return shared_values(at, Q4_K); }

Choice iq3_xs(const MixPlace& at) {
  const bool is_middle = (at.role == Gate || at.role == Up) && !is_early(at) && !is_late(at);
  return when(at.role == Query || at.role == Key || is_middle, IQ3_XXS, shared_values(at, Q4_K));
}

Choice iq3_xxs(const MixPlace& at) {
  if (at.role == Value) return when(shares_keys(at), Q4_K, when(!at.has_importance, IQ3_S));
  if (at.role == Down) return when(!at.has_importance, is_early(at) ? Q4_K : Q3_K);
  if (at.role == Query || at.role == Key) return IQ2_S;
  return when(at.role == Output, Q5_K,
              when(at.role == AttentionOutput || at.role == Embedding, IQ3_S));
}

/// The mixes of under three bits, which lift their delicate tensors to `wider`.
template <TensorType wider, bool is_one_bit = false>
Choice lowest(const MixPlace& at) {
  switch (at.role) {
    case Output: return Q5_K;
    case Embedding: return wider;
    case Value: return shares_keys(at) || at.experts >= 4 ? Q4_K : wider;
    case Key: return when(at.experts == 8, Q4_K);
    case AttentionOutput:
      return when(at.experts == 8, Q5_K, is_one_bit ? IQ2_XXS : when(wider == IQ3_S, wider));
    default: return early_down(at, wider);
  }
}

Choice experts_only(const MixPlace& at) { return when(at.is_stack, MXFP4); }

constexpr auto mixes = std::to_array<Mix>({
    {"F32", 0, F32},
    {"F16", 1, F16},
    {"BF16", 32, BF16},
    {"Q8_0", 7, Q8_0},
    {"Q6_K", 18, Q6_K},
    {"Q5_K_M", 17, Q5_K, k_medium},
    {"Q5_K", 17, Q5_K, k_medium},
    {"Q5_K_S", 16, Q5_K},
    {"Q5_1", 9, Q5_1},
    {"Q5_0", 8, Q5_0, legacy<Q5_1>},
    {"Q4_K_M", 15, Q4_K, k_medium},
    {"Q4_K", 15, Q4_K, k_medium},
    {"Q4_K_S", 14, Q4_K, q4_k_s},
    {"Q4_1", 3, Q4_1},
    {"Q4_0", 2, Q4_0, legacy<Q4_1>},
    {"IQ4_NL", 25, IQ4_NL, iq4},
    {"IQ4_XS", 30, IQ4_XS, iq4},
    {"Q3_K_L", 13, Q3_K, q3_k_l},
    {"Q3_K_M", 12, Q3_K, q3_k_m},
    {"Q3_K", 12, Q3_K, q3_k_m},
    {"Q3_K_S", 11, Q3_K},
    {"IQ3_M", 27, IQ3_S, iq3_m},
    {"IQ3_S", 26, IQ3_S, iq3_s},
    {"IQ3_XS", 22, IQ3_S, iq3_xs},
    {"IQ3_XXS", 23, IQ3_XXS, iq3_xxs},
    {"Q2_K", 10, Q2_K, q2_k},
    {"Q2_K_S", 21, Q2_K, q2_k_s},
    {"IQ2_M", 29, IQ2_S, lowest<IQ3_S>},
    {"IQ2_S", 28, IQ2_XS, lowest<IQ3_S>},
    {"IQ2_XS", 20, IQ2_XS, lowest<Q2_K>},
    {"IQ2_XXS", 19, IQ2_XXS, lowest<Q2_K>},
    {"IQ1_M", 31, IQ1_M, lowest<Q2_K, true>},
    {"IQ1_S", 24, IQ1_S, lowest<Q2_K, true>},
    {"IQ1_XS", 64, IQ1_XS, lowest<Q2_K, true>},
    {"IQ1_XXS", 65, IQ1_XXS, lowest<Q2_K, true>},
    {"IQ1_XXXS", 66, IQ1_XXXS, lowest<Q2_K, true>},
    {"TQ2_0", 37, TQ2_0, ternary},
    {"TQ1_0", 36, TQ1_0, ternary},
    {"Q2_0", 41, Q2_0, ternary},
    {"Q1_0", 40, Q1_0},
    {"MXFP4_MOE", 38, Q8_0, experts_only},
    {"MXFP4", -1, MXFP4},
    {"NVFP4", 39, NVFP4},
    {"MXFP8", -1, MXFP8},
    {"F8_E4M3", 42, F8_E4M3},
});

double bits_of(TensorType type) {
  return 8.0 * format_of(type).block_bytes / format_of(type).block_values;
}

/// With eight experts, attention is so small a share of a model that it is kept wide.
Choice for_eight_experts(const Mix& mix, const MixPlace& at) {
  if (at.role == Value || at.role == Key) return Q8_0;
  const auto widened = {Q2_K, Q3_K, Q4_K, IQ3_XXS, IQ3_S, IQ4_NL, IQ4_XS};
  if (at.role != AttentionOutput) return usual;
  const bool widens = std::count(widened.begin(), widened.end(), mix.base) > 0 &&
                      mix.name != "Q2_K_S" && mix.name != "Q3_K_L";
  return widens ? Q5_K : mix.base;
}

TensorType choose(const Mix& mix, const MixPlace& at) {
  if (bits_of(mix.base) >= 16) return mix.base;
  const Choice exception = mix.exceptions ? mix.exceptions(at) : usual;
  if (at.role == Output) {
    const bool fits = at.row_length % format_of(mix.base).block_values == 0;
    return !fits || bits_of(mix.base) >= 8 ? Q8_0 : exception.value_or(Q6_K);
  }
  // Other engines apply a tensor's scale only to products.
  if (at.role == Embedding && (mix.base == NVFP4 || mix.base == F8_E4M3)) return Q8_0;
  const TensorType type = exception.value_or(mix.base);
  if (needs_importance(mix.base) && mix.base != IQ3_XXS) return type;
  if (at.experts == 8 && for_eight_experts(mix, at))
    return for_eight_experts(mix, at).value_or(type);
  return at.role == Value && at.is_very_large && (type == Q3_K || type == Q4_K) ? Q5_K : type;
}

}  // namespace
}  // namespace mixing

TensorType Mix::type_for(const MixPlace& place) const { return mixing::choose(*this, place); }

const Mix* find_mix(std::string_view name) {
  std::string upper(name);
  for (char& letter : upper)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  for (const Mix& mix : mixing::mixes) {
    if (mix.name == upper || (mix.file_type >= 0 && std::to_string(mix.file_type) == upper))
      return &mix;
  }
  return nullptr;
}

const Mix& mix_named(std::string_view name) {
  if (const Mix* mix = find_mix(name)) return *mix;
  fail("unknown type \"{}\"; choose one of {}", name, mix_names());
}

std::string mix_names() {
  std::string names;
  for (const Mix& mix : mixing::mixes) names.append(names.empty() ? "" : " ").append(mix.name);
  return names;
}

TensorType type_for_rows(TensorType type, int64_t row_length) {
  using enum TensorType;
  if (row_length % format_of(type).block_values == 0) return type;
  if (row_length % 32 != 0) return F16;
  if (format_of(type).name.starts_with("IQ")) return IQ4_NL;
  return type == Q6_K ? Q8_0 : type == Q5_K ? Q5_1 : type == Q4_K ? Q5_0 : Q4_0;
}

bool needs_importance(TensorType type) {
  const std::string_view name = format_of(type).name;
  return name.starts_with("IQ1") || name.starts_with("IQ2") || type == TensorType::IQ3_XXS;
}

}  // namespace myna
