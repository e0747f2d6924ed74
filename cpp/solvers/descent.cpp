#include "solvers/descent.hpp"

#include "runtime/buffer.hpp"
#include "runtime/interrupt.hpp"

namespace linreg {

DescentOutcome descend(const Descent& descent, double* params, Index most_steps,
                       std::vector<double>* history) {
  const Index size = descent.size, steps_per_check = 1 + 65536 / (size * size);
  Buffer<double> velocity(size, 0.0), gradient(size);
  DescentState state{params, velocity.data(), gradient.data(), nullptr, 0};
  Index steps = 0;
  while (steps < most_steps) {
    checkpoint();
    const Index allowed = smaller(steps_per_check, most_steps - steps);
    if (history) {
      history->resize(static_cast<std::size_t>((steps + allowed) * size));
      state.history = history->data() + steps * size;
    }
    steps += kernels().descend(descent, state, allowed);
    if (state.norm < descent.tolerance || !(state.norm <= descent.blow_up)) break;
  }
  if (history) history->resize(static_cast<std::size_t>(steps * size));
  return {steps, state.norm};
}

}  // namespace linreg
