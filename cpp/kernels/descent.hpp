// Gradient descent on a quadratic. A step costs size^2, however many rows the data has.
#pragma once

#include "kernels/row_updates.hpp"

namespace linreg {
inline namespace LINREG_ISA {

// kSize is the number of parameters, or 0 for any. A known size keeps the state in registers.
template <Index kSize, bool kMomentum, bool kSequential>
Index descend_sized(const Descent& given, DescentState& state, Index steps) {
  const Descent d = given;
  const Index size = kSize ? kSize : d.size;
  double registers[3][kSize ? kSize : 1];
  double* params = kSize ? registers[0] : state.params;
  double* velocity = kSize ? registers[1] : state.velocity;
  double* gradient = kSize ? registers[2] : state.gradient;
  for (Index j = 0; j < kSize; ++j) {
    params[j] = state.params[j];
    velocity[j] = state.velocity[j];
  }
  const auto update_gradient = [&] {
    if constexpr (kSize == 0) {
      for (Index i = 0; i < size; ++i) gradient[i] = d.pull[i];
      subtract_rows(gradient, size, params, d.hessian, size, size);
      for (Index i = 0; i < size; ++i) gradient[i] = -gradient[i];
    }
    for (Index i = 0; i < kSize; ++i) {
      gradient[i] = -d.pull[i];
      for (Index j = 0; j < kSize; ++j) {
        gradient[i] = multiply_add(d.hessian[i * kSize + j], params[j], gradient[i]);
      }
    }
  };

  update_gradient();
  const double low = d.tolerance * d.tolerance, high = d.blow_up * d.blow_up;
  double squares = 0;
  Index step = 0;
  while (step < steps) {
    for (Index j = 0; j < size; ++j) {
      if constexpr (kMomentum) {
        velocity[j] = multiply_add(-d.rate, gradient[j], d.momentum * velocity[j]);
        params[j] += velocity[j];
        continue;
      }
      const double move = -d.rate * gradient[j];
      params[j] = multiply_add(-d.rate, gradient[j], params[j]);
      if constexpr (!kSequential) continue;
      for (Index i = j + 1; i < size; ++i) {
        gradient[i] = multiply_add(d.hessian[j * size + i], move, gradient[i]);
      }
    }
    update_gradient();
    for (Index j = 0; state.history && j < size; ++j) state.history[step * size + j] = params[j];
    ++step;
    squares = 0;
    for (Index j = 0; j < size; ++j) {
      const double measured = multiply_add(d.gauge[j], gradient[j], d.mix[j] * gradient[size - 1]);
      squares = multiply_add(measured, measured, squares);
    }
    if (squares < low || !(squares <= high)) break;
  }
  state.norm = sqrt(squares);
  for (Index j = 0; j < kSize; ++j) {
    state.params[j] = params[j];
    state.velocity[j] = velocity[j];
  }
  return step;
}

template <Index kSize = 4>
Index descend_up_to(const Descent& descent, DescentState& state, Index steps) {
  if constexpr (kSize > 0) {
    if (descent.size != kSize) return descend_up_to<kSize - 1>(descent, state, steps);
  }
  if (descent.sequential) return descend_sized<kSize, false, true>(descent, state, steps);
  if (descent.momentum != 0) return descend_sized<kSize, true, false>(descent, state, steps);
  return descend_sized<kSize, false, false>(descent, state, steps);
}

inline Index descend(const Descent& descent, DescentState& state, Index steps) {
  return descend_up_to(descent, state, steps);
}

}  // namespace LINREG_ISA
}  // namespace linreg
