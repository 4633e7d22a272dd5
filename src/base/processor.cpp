#include "base/processor.h"

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <asm/prctl.h>
#endif

namespace myna {

bool has_arm_dot_product() {
#if defined(__aarch64__)
  return (::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

bool has_arm_byte_matrices() {
#if defined(__aarch64__)
  return (::getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
#else
  return false;
#endif
}

bool enable_amx() {
#if defined(ARCH_REQ_XCOMP_PERM)
  // Linux refuses where the processor has no tiles; every one that has them has INT8 and BF16.
  constexpr int tile_data_feature = 18;
  return ::syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, tile_data_feature) == 0;
#else
  return false;
#endif
}

}  // namespace myna
