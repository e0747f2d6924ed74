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
      for (Index i = 0; i < size; ++i) gradient[i] = d.linear[i];
      subtract_rows(gradient, size, params, d.hessian, size, size);
      for (Index i = 0; i < size; ++i) gradient[i] = -gradient[i];
    }
    for (Index i = 0; i < kSize; ++i) {
      gradient[i] = -d.linear[i];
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
      const double measured =
          multiply_add(d.test_scales[j], gradient[j], d.last_scales[j] * gradient[size - 1]);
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

// A step waits for the one before it, which leaves a small problem's processor idle. But without
// momentum, kLanes steps together also move the parameters by a fixed matrix times the gradient.
// So each lane follows one in every kLanes steps, and all the same iterates are visited.
template <Index kSize, bool kSequential>
Index descend_in_lanes(const Descent& d, DescentState& state, Index steps) {
  constexpr auto take_steps = descend_sized<kSize, false, kSequential>;
  if (steps < 16 * kLanes) return take_steps(d, state, steps);
  const auto stops = [&](double norm) { return norm < d.tolerance || !(norm <= d.blow_up); };
  double first[kLanes * kSize], unused[kSize] = {};
  Index step = 0;
  for (DescentState own = state; step < kLanes; ++step) {
    own.history = state.history ? state.history + step * kSize : nullptr;
    take_steps(d, own, 1);
    if (stops(state.norm = own.norm)) return step + 1;
    for (Index j = 0; j < kSize; ++j) first[step * kSize + j] = state.params[j];
  }
  // Row k of `moves` is where kLanes steps lead from 0, if the gradient there is unit vector k.
  double moves[kSize][kSize] = {};
  for (Index k = 0; k < kSize; ++k) {
    double linear[kSize] = {};
    linear[k] = -1;
    Descent unit = d;
    unit.linear = linear;
    DescentState own{moves[k], unused, unused, nullptr, 0};
    for (Index i = 0; i < kLanes; ++i) take_steps(unit, own, 1);
  }

  Vec params[kSize], gradient[kSize], squares{};
  const auto update_gradient = [&] {
    for (Index i = 0; i < kSize; ++i) {
      gradient[i] = splat(-d.linear[i]);
      for (Index j = 0; j < kSize; ++j) {
        gradient[i] = multiply_add(splat(d.hessian[i * kSize + j]), params[j], gradient[i]);
      }
    }
  };
  for (Index j = 0; j < kSize; ++j) {
    params[j] = from_lanes([&](Index i) { return first[i * kSize + j]; });
  }
  update_gradient();
  const Vec low = splat(d.tolerance * d.tolerance), high = splat(d.blow_up * d.blow_up);
  for (;; step += kLanes) {
    for (Index k = 0; k < kSize; ++k) {
      for (Index j = 0; j < kSize; ++j) {
        params[j] = multiply_add(splat(moves[k][j]), gradient[k], params[j]);
      }
    }
    update_gradient();
    squares = Vec{};
    for (Index j = 0; j < kSize; ++j) {
      const Vec measured = multiply_add(splat(d.test_scales[j]), gradient[j],
                                        splat(d.last_scales[j]) * gradient[kSize - 1]);
      squares = multiply_add(measured, measured, squares);
    }
    const Mask goes_on = (low <= squares) & (squares <= high);
    if (!state.history && step + kLanes < steps && all_lanes(goes_on)) continue;
    for (Index i = 0; i < kLanes; ++i) {
      for (Index j = 0; j < kSize; ++j) {
        state.params[j] = params[j][i];
        if (state.history) state.history[(step + i) * kSize + j] = params[j][i];
      }
      state.norm = sqrt(squares[i]);
      if (!goes_on[i] || step + i + 1 == steps) return step + i + 1;
    }
  }
}

template <Index kSize = 4>
Index descend_up_to(const Descent& descent, DescentState& state, Index steps) {
  if constexpr (kSize > 0) {
    if (descent.size != kSize) return descend_up_to<kSize - 1>(descent, state, steps);
    if (descent.sequential) return descend_in_lanes<kSize, true>(descent, state, steps);
    if (descent.momentum == 0) return descend_in_lanes<kSize, false>(descent, state, steps);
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
