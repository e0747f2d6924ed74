#include "solvers/refinement.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/chunks.hpp"

namespace linreg {
namespace {

// Numbers the targets of the pass, and returns how many they are. Those without a need are left
// out, unless they are few: neighbours in memory are faster to read.
Index assign_places(const unsigned char* needs, Index targets, Index* places) {
  const Index rough = targets - std::count(needs, needs + targets, 0);
  const bool takes_all = rough >= kManyResiduals && 2 * rough >= targets;
  Index count = 0;
  for (Index t = 0; t < targets; ++t) places[t] = takes_all || needs[t] ? count++ : -1;
  return count;
}

}  // namespace

Refinement::Refinement(const Table& table, const Moments& moments, const unsigned char* needs,
                       Solution& out)
    : terms_(table.features + 1),
      weight_(moments.weight()),
      out_(out),
      places_(table.targets),
      count_(assign_places(needs, table.targets, places_.data())),
      needs_(count_),
      params_(count_ * terms_) {
  const Index p = table.features;
  Buffer<Column, 32> columns(p + count_);
  Buffer<double> anchors(p);
  Buffer<Twofold> centre(p), intercepts(count_);
  std::copy_n(table.columns, p, columns.data());
  for (Index j = 0; j < p; ++j) {
    anchors[j] = residual_anchor(moments, j);
    centre[j] = out.centre(j);
  }
  parallel_ranges(table.targets, divide_up(8192, terms_), [&](Range some) {
    for (Index t = some.begin; t < some.end; ++t) {
      const Index place = places_[t];
      if (place < 0) continue;
      columns[p + place] = table.columns[p + t];
      // A few targets are all corrected, which costs them little more.
      needs_[place] =
          static_cast<unsigned char>(needs[t] | (count_ < kManyResiduals ? kGradient : 0));
      Twofold* const own = &params_[place * terms_];
      for (Index j = 0; j < p; ++j) own[1 + j] = twofold(out.coef(t)[j]);
      intercepts[place] = out.centre(p + t);
    }
  });
  parallel_ranges(count_, divide_up(8192, terms_), [&](Range some) {
    subtract_values_at(centre.data(), &params_[some.begin * terms_], p, some.end - some.begin,
                       &intercepts[some.begin]);
    for (Index place = some.begin; place < some.end; ++place) {
      params_[place * terms_] = intercepts[place];
    }
  });
  Table chosen = table;
  chosen.columns = columns.data();
  chosen.targets = count_;
  sums_.emplace(chosen, params_.data(), needs_.data(), anchors.data(), centre.data());
}

void Refinement::write_residuals(Index target, double squares) {
  const double rms = std::sqrt(std::max(squares, 0.0) / weight_);
  out_.residual_rms[target] = rms > kLeastResidual * out_.spread[out_.features + target] ? rms : 0;
}

void Refinement::correct(Targets targets, const Cholesky& factor, double alpha, Correction* found) {
  Buffer<Index> moving(targets.count);
  Index count = 0;
  for (Index i = 0; i < targets.count; ++i) {
    const Index place = places_[targets[i]];
    if (needs_[place] & kGradient) {
      moving[count++] = targets[i];
    } else {
      write_residuals(targets[i], sums_->squares(place));
    }
  }
  if (count == 0) return;
  parallel_ranges(count, sides_per_task(out_.features), [&](Range some) {
    correct_some(Targets{moving.data(), count}.part(some), factor, alpha, found);
  });
}

void Refinement::correct_some(Targets targets, const Cholesky& factor, double alpha,
                              Correction* found) {
  const Index p = out_.features, stride = sides_stride(targets.count);
  Buffer<double> gradients(p * stride), steps(p * stride, 0.0);
  for (Index j = 0; j < p; ++j) {
    for (Index t = 0; t < targets.count; ++t) {
      const Index place = places_[targets[t]];
      Twofold centred = sums_->product(place, 1 + j);
      gradients[j * stride + t] = centred.hi;
      if (alpha > 0) centred = centred - two_product(out_.coef(targets[t])[j], alpha);
      steps[j * stride + t] = centred.hi;
    }
  }
  factor.solve(steps.data(), targets.count);
  for (Index t = 0; t < targets.count; ++t) {
    const Index target = targets[t], place = places_[target];
    Twofold* const slopes = &params_[place * terms_ + 1];
    const double total = out_.has_intercept ? sums_->product(place, 0).hi : 0;
    const double level = total / weight_;
    double squares = sums_->squares(place) - total * level, at_centre = 0, change = 0;
    for (Index j = 0; j < p; ++j) {
      const double step = steps[j * stride + t];
      slopes[j] = two_sum(slopes[j].hi, step);
      out_.coef(target)[j] = slopes[j].hi;
      change += (step * out_.spread[j]) * (step * out_.spread[j]);
      at_centre += step * out_.centre_high[j];
      squares -= step * (gradients[j * stride + t] + alpha * slopes[j].hi);
    }
    out_.set_centre(p + target, out_.centre(p + target) + twofold(level));
    out_.intercept[target] = (params_[place * terms_] + two_sum(level, -at_centre)).hi;
    write_residuals(target, squares);
    if (found) found[target] = {sums_->squares(place), change * weight_};
  }
}

}  // namespace linreg
