#include "solvers/polynomial.hpp"

#include <cmath>

#include "solvers/precise.hpp"

namespace linreg {
namespace {

// The basis of so many rows stays in the cache while it is summed.
constexpr Index kChunkRows = 2048;

// The middle and half the width of x - shift, over the rows that count.
bool measure(Table table, double shift, double& middle, double& half) {
  table.targets = table.drop_missing;
  const Parts parts(table.rows, kChunkRows);
  Span spans[Parts::kMost], all;
  const bool acceptable = parts.all([&](Index part) {
    Buffer<double, 4096> scratch(kernels().basis_scratch(table));
    return kernels().widen_span(table, parts[part], shift, spans[part], scratch.data());
  });
  for (const Span& own : spans)
    all = {std::min(all.least, own.least), std::max(all.most, own.most)};
  if (all.least > all.most) all = {0, 0};
  middle = all.least / 2 + all.most / 2;
  half = std::max(all.most - middle, middle - all.least);
  return acceptable;
}

bool find_domain(const Table& table, bool intercept, Domain& domain) {
  double half;
  domain = {};
  if (!measure(table, 0, domain.centre, half)) return false;
  if (table.columns->low) measure(table, domain.centre, domain.centre_low, half);
  const auto inverse = [](double size) { return 1 / std::max(size, 1e-300); };
  domain.scale = inverse(half);
  domain.unit = intercept ? 0 : inverse(std::fabs(domain.centre) + half);
  return true;
}

}  // namespace

BasisTable::BasisTable(const Table& whole, Range rows, const Domain& domain, Index degree)
    : FormedTable(whole, rows, 1, degree, true) {
  const Table x{whole.columns, whole.rows, 1, 0, nullptr, nullptr, false};
  Buffer<double, 4096> scratch(kernels().basis_scratch(x));
  kernels().write_basis(x, rows, domain, degree, {high, stride, stride}, {low, stride, stride},
                        scratch.data());
}

Polynomial::Polynomial(Index degree, Index targets)
    : series(degree, targets),
      size_(degree + 1),
      conversion_(size_ * size_),
      params_(targets * size_) {}

bool Polynomial::fit(const Table& table, bool intercept) {
  if (!find_domain(table, intercept, domain)) return false;
  const Digits digits = table.rows > 2 * kChunkRows ? Digits::most : Digits::all;
  if (!solve(table, intercept, digits)) return false;
  if (digits == Digits::most && series.rows > 0 && is_nearly_singular(series)) {
    solve(table, intercept, Digits::all);
  }
  find_conversion(intercept);
  return true;
}

bool Polynomial::solve(const Table& table, bool intercept, Digits digits) {
  Summary total(series.features, series.targets);
  const auto assign = [&](Summary& chunk, Range rows) {
    return chunk.assign_precisely(BasisTable(table, rows, domain, series.features).table, digits);
  };
  if (!summarize_chunks(table.rows, kChunkRows, total, assign)) return false;
  solve_precisely(total, {intercept}, series, params_.data());
  return true;
}

// The recurrence of the basis, on coefficients of powers in place of values.
void Polynomial::find_conversion(bool intercept) {
  conversion_.fill({});
  const auto at = [&](Index power, Index term) -> Twofold& {
    return conversion_[(power ? power - 1 : size_ - 1) * size_ + (term ? term - 1 : size_ - 1)];
  };
  const Twofold scale = twofold(domain.scale), centre = two_sum(domain.centre, domain.centre_low);
  const Index first = !intercept;
  at(first, first) = twofold(intercept ? 1 : domain.unit);
  for (Index term = first + 1; term < size_; ++term) {
    for (Index power = first; power <= term; ++power) {
      const Twofold raised = power > first ? at(power - 1, term - 1) : Twofold{};
      const Twofold times_t = (raised - centre * at(power, term - 1)) * scale;
      at(power, term) = term == first + 1 ? times_t : times_t + times_t - at(power, term - 2);
    }
  }
}

void Polynomial::write_powers(Index target, double* out) const {
  const Twofold* const params = &params_[target * size_];  // with the constant first
  for (Index power = 0; power < size_; ++power) {
    Twofold total{};
    for (Index term = 0; term < size_; ++term) {
      total = total + conversion_[power * size_ + term] * params[(term + 1) % size_];
    }
    out[power] = total.hi;
  }
}

}  // namespace linreg
