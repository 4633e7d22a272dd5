#include "backends/cpu/instruction_set.h"

#include <string>

#include "base/error.h"
#include "base/processor.h"

namespace myna::cpu {

// Each is defined by one compilation of kernels/table.cpp.
// clang-format off
namespace baseline { Kernels make_kernels(); }
namespace avx2 { Kernels make_kernels(); }
namespace avx512 { Kernels make_kernels(); Kernels make_bf16_kernels(); }
namespace neon { Kernels make_kernels(); }
namespace i8mm { Kernels make_kernels(); }
// clang-format on

namespace {

struct InstructionSet {
  std::string_view name;
  Kernels (*make_kernels)();
};

#if defined(__x86_64__)
Kernels make_amx_kernels() {
  Kernels kernels = avx512::make_kernels();
  kernels.name = "amx";
  kernels.has_amx = true;
  return kernels;
}
#endif

std::vector<InstructionSet> usable_sets() {
  std::vector<InstructionSet> sets;
#if defined(__x86_64__)
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("bmi2");
  // Every processor with VNNI has the other parts of AVX-512 that the kernels use.
  if (has_avx2 && __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512vl")) {
    if (enable_amx()) sets.push_back({"amx", make_amx_kernels});
    sets.push_back({"avx512", avx512::make_kernels});
    if (__builtin_cpu_supports("avx512bf16")) {
      // Intel's dot product of BF16 pairs is slower than the two F32 products that it replaces.
      sets.insert(sets.end() - (__builtin_cpu_is("amd") ? 1 : 0),
                  {"avx512bf16", avx512::make_bf16_kernels});
    }
  }
  if (has_avx2) sets.push_back({"avx2", avx2::make_kernels});
#elif defined(__aarch64__)
  if (has_arm_dot_product()) {
    if (has_arm_byte_matrices()) sets.push_back({"i8mm", i8mm::make_kernels});
    sets.push_back({"neon", neon::make_kernels});
  }
#endif
  sets.push_back({"baseline", baseline::make_kernels});
  return sets;
}

Kernels tuned(Kernels kernels) {
#if defined(__x86_64__)
  // Zen 5 decodes about a third faster from one stream. Zen 4 is taken to be like it.
  if (__builtin_cpu_is("amd") && __builtin_cpu_supports("avx512f")) kernels.streams = 1;
#endif
  return kernels;
}

}  // namespace

std::vector<std::string_view> instruction_sets() {
  std::vector<std::string_view> names;
  for (const InstructionSet& set : usable_sets()) names.push_back(set.name);
  return names;
}

Kernels load_kernels(std::string_view instruction_set) {
  std::string choices;
  for (const InstructionSet& set : usable_sets()) {
    if (instruction_set.empty() || instruction_set == set.name) return tuned(set.make_kernels());
    choices += fmt::format("{}cpu:{}", choices.empty() ? "" : ", ", set.name);
  }
  fail(ErrorKind::Unsupported, "this processor cannot run \"{}\" kernels: choose from {}",
       instruction_set, choices);
}

}  // namespace myna::cpu
