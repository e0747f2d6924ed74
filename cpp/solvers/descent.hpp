#pragma once

#include <vector>

#include "kernels/kernels.hpp"

namespace linreg {

struct DescentOutcome {
  Index steps;
  double norm;  // the last value of the stopping test
};

// Moves `params` until the test passes, blows up or `most_steps` are taken. `history`, if given,
// gains the parameters after each step.
DescentOutcome descend(const Descent& descent, double* params, Index most_steps,
                       std::vector<double>* history);

}  // namespace linreg
