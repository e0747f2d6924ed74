#include "solvers/refinement.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/passes.hpp"

namespace linreg {
namespace {

Table with_target_count(Table table, Index targets) {
  table.targets = targets;
  return table;
}

}  // namespace

Refinement::Refinement(const Table& table, Targets targets, double weight, Solution& out)
    : targets_(targets),
      weight_(weight),
      out_(out),
      params_(targets.count * (table.features + 1)),
      sums_(residual_sums_size(with_target_count(table, targets.count))) {
  const Index p = table.features;
  Buffer<Column, 32> columns(p + targets.count);
  std::copy_n(table.columns, p, columns.data());
  for (Index i = 0; i < targets.count; ++i) {
    columns[p + i] = table.columns[p + targets[i]];
    Twofold* own = &params_[i * (p + 1)];
    for (Index j = 0; j < p; ++j) own[1 + j] = twofold(out.coef(targets[i])[j]);
    own[0] = out.centre(p + targets[i]) - at_centre(own + 1);
  }
  Table chosen = with_target_count(table, targets.count);
  chosen.columns = columns.data();
  residual_pass(chosen, params_.data(), true, sums_.data());
}

Twofold Refinement::at_centre(const Twofold* slopes) const {
  Twofold sum{};
  for (Index j = 0; j < out_.features; ++j) sum = sum + slopes[j] * out_.centre(j);
  return sum;
}

void Refinement::correct(Index i, const Cholesky& factor, double alpha) {
  const Index p = out_.features, target = targets_[i];
  Twofold* slopes = &params_[i * (p + 1) + 1];
  const Twofold* sums = &sums_[i * (p + 2)];
  const Twofold total = out_.has_intercept ? sums[1] : Twofold{};
  Buffer<double> gradient(p), step(p);
  for (Index j = 0; j < p; ++j) {
    const Twofold centred = sums[2 + j] - total * out_.centre(j);
    gradient[j] = centred.hi;
    step[j] = (centred - slopes[j] * twofold(alpha)).hi;
  }
  factor.solve(step.data());
  double squares = sums[0].hi - total.hi * total.hi / weight_;
  for (Index j = 0; j < p; ++j) {
    slopes[j] = slopes[j] + twofold(step[j]);
    out_.coef(target)[j] = slopes[j].hi;
    squares -= step[j] * (gradient[j] + alpha * slopes[j].hi);
  }
  out_.set_centre(p + target, out_.centre(p + target) + twofold(total.hi / weight_));
  out_.intercept[target] = (out_.centre(p + target) - at_centre(slopes)).hi;
  out_.residual_rms[target] = std::sqrt(std::max(squares, 0.0) / weight_);
}

}  // namespace linreg
