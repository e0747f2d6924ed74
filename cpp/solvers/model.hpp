// What is to be fitted, and which targets can share a factorisation.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "linalg/targets.hpp"
#include "runtime/buffer.hpp"
#include "runtime/pool.hpp"

namespace linreg {

struct Model {
  bool intercept = true;
  bool penalize_intercept = false;
  const double* alphas = nullptr;  // null for least squares
  bool alpha_per_target = false;

  double alpha(Index target) const { return alphas ? alphas[alpha_per_target ? target : 0] : 0.0; }
};

class TargetsByAlpha {
 public:
  TargetsByAlpha(const Model& model, Index count) : model_(model), numbers_(count) {
    Index* const begin = numbers_.data();
    std::iota(begin, begin + count, Index{0});
    if (!model.alpha_per_target) return;
    std::stable_sort(begin, begin + count,
                     [&](Index a, Index b) { return model.alpha(a) < model.alpha(b); });
  }

  Targets all() const { return {numbers_.data(), numbers_.size()}; }
  double least_alpha() const { return model_.alpha(numbers_[0]); }
  double median_alpha() const { return model_.alpha(numbers_[numbers_.size() / 2]); }

 private:
  const Model& model_;
  Buffer<Index, 16> numbers_;
};

// Calls visit(some, alpha) for each alpha of targets that are sorted by it.
template <class Visit>
void for_each_alpha(const Model& model, Targets targets, const Visit& visit) {
  for (Range run{0, 0}; run.end < targets.count;) {
    if (run.end > 0) checkpoint();
    run = {run.end, model.alpha_per_target ? run.end + 1 : targets.count};
    const double alpha = model.alpha(targets[run.begin]);
    while (run.end < targets.count && model.alpha(targets[run.end]) == alpha) ++run.end;
    visit(targets.part(run), alpha);
  }
}

// The same in any order. The threads share the alphas if those are many and have few targets each,
// since a factorisation is the harder to share.
template <class Visit>
void share_alphas(const Model& model, Targets targets, const Visit& visit) {
  if (!model.alpha_per_target) return for_each_alpha(model, targets, visit);
  std::vector<Targets> runs;
  Index longest = 0;
  for_each_alpha(model, targets, [&](Targets run, double) {
    runs.push_back(run);
    longest = larger(longest, run.count);
  });
  const auto count = static_cast<Index>(runs.size());
  if (count < 2 * available_threads() || longest > 256)
    return for_each_alpha(model, targets, visit);
  parallel_for(count, [&](Index i) { visit(runs.data()[i], model.alpha(runs.data()[i][0])); });
}

}  // namespace linreg
