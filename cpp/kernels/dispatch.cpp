#include <atomic>

#include "kernels/kernels.hpp"

#ifdef LINREG_X86_KERNELS
#include <cpuid.h>
#endif

namespace linreg {

inline namespace baseline {
extern const Kernels kKernels;
}
namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}

namespace {

const Kernels* supported[4] = {&baseline::kKernels};

#ifdef LINREG_X86_KERNELS
// 0, 1 for AVX2 with FMA, or 2 for AVX-512. __builtin_cpu_supports would need a runtime library
// that clang-cl does not link.
int widest_vectors() {
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned a, b, c, d, saved;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return 0;
  __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));  // the registers that the system preserves
  if (!has(saved, 0x06) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has(b, bit_AVX2)) return 0;
  return has(saved, 0xe6) && has(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL) ? 2 : 1;
}
#endif

std::atomic<const Kernels*> active{[] {
  int count = 1;
#ifdef LINREG_X86_KERNELS
  const Kernels* const wider[] = {&avx2::kKernels, &avx512::kKernels};
  for (const int widest = widest_vectors(); count <= widest; ++count)
    supported[count] = wider[count - 1];
#endif
  return supported[count - 1];
}()};

}  // namespace

const Kernels& kernels() { return *active.load(std::memory_order_relaxed); }

const LaneKernels& lane_kernels() { return *kernels().lanes; }

const Kernels* const* supported_kernels() { return supported; }

void use_kernels(const Kernels& chosen) { active = &chosen; }

}  // namespace linreg
