#include <atomic>

#include "kernels/kernels.hpp"

namespace linreg {

extern const Kernels baseline_kernels, avx2_kernels, avx512_kernels;

namespace {

const Kernels* supported[4] = {&baseline_kernels};

std::atomic<const Kernels*> active{[] {
  int count = 1;
#ifdef LINREG_X86_KERNELS
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    supported[count++] = &avx2_kernels;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl")) {
      supported[count++] = &avx512_kernels;
    }
  }
#endif
  return supported[count - 1];
}()};

}  // namespace

const Kernels& kernels() { return *active.load(std::memory_order_relaxed); }

const Kernels* const* supported_kernels() { return supported; }

void use_kernels(const Kernels& chosen) { active = &chosen; }

}  // namespace linreg
