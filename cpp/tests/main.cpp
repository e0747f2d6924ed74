// The core without Python, for other compilers, other CPUs and the sanitizers. The Python tests
// hold the results to the exact solution; these make sure that every build of the kernels gets
// there.
#include "runtime/pool.hpp"
#include "tests/support.hpp"

namespace linreg::wide {
extern const Kernels kKernels;
}

int main() {
  using namespace linreg;
  std::vector<const Kernels*> variants;
  for (auto* const* option = supported_kernels(); *option; ++option) variants.push_back(*option);
#ifdef LINREG_X86_KERNELS
  const bool runs_wide = variants.size() > 1;
#else
  const bool runs_wide = true;
#endif
  if (runs_wide) variants.push_back(&wide::kKernels);
  for (const Kernels* variant : variants) {
    std::printf("%s kernels\n", variant->name);
    use_kernels(*variant);
    const Call call(3);
    tests::test_fits();
    tests::test_many_fits();
    tests::test_polynomials();
  }
  tests::test_pool();
  std::printf("%d passed, %d failed\n", tests::checks - tests::failures, tests::failures);
  return tests::failures > 0;
}
