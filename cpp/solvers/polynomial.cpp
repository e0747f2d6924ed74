#include "solvers/polynomial.hpp"

#include <atomic>
#include <cmath>

#include "linalg/chunks.hpp"
#include "solvers/precise.hpp"

namespace linreg {
namespace {

// The basis of so many rows stays in the cache while it is summed.
constexpr Index kChunkRows = 2048, kMostParts = 16;

Index parts_of(const Table& table) {
  return std::clamp<Index>(table.rows / kChunkRows, 1, kMostParts);
}

Range part_of(const Table& table, Index part) {
  return {table.rows * part / parts_of(table), table.rows * (part + 1) / parts_of(table)};
}

// Whether visit(part) holds for all parts.
template <class Visit>
bool all_parts(const Table& table, const Visit& visit) {
  std::atomic<bool> acceptable{true};
  parallel_ranges(parts_of(table), 1, [&](Range one) {
    if (!visit(one.begin)) acceptable = false;
  });
  return acceptable;
}

// The middle and half the width of x - shift, over the rows that count.
bool measure(Table table, double shift, double& middle, double& half) {
  table.targets = table.drop_missing;
  Span spans[kMostParts], all;
  const bool acceptable = all_parts(table, [&](Index part) {
    Buffer<double, 2048> scratch(kernels().basis_scratch(table));
    return kernels().widen_span(table, part_of(table, part), shift, spans[part], scratch.data());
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

bool summarize_rows(const Table& table, Range rows, const Domain& domain, Digits digits,
                    Summary& out) {
  const auto assign = [&](Summary& summary, Range own) {
    return summary.assign_precisely(BasisTable(table, own, domain, out.features).table, digits);
  };
  if (rows.end - rows.begin < 2 * kChunkRows) return assign(out, rows);
  Summary chunk(out.features, out.targets);
  for (Index first = rows.begin; first < rows.end; first += kChunkRows) {
    if (!assign(chunk, {first, smaller(first + kChunkRows, rows.end)})) return false;
    out.merge(chunk);
  }
  return true;
}

Index stride_of(Range rows) { return round_up(rows.end - rows.begin, kMostLanes) | kMostLanes; }

}  // namespace

BasisTable::BasisTable(const Table& whole, Range rows, const Domain& domain, Index degree)
    : table(whole), values_(2 * degree * stride_of(rows)), columns_(degree + whole.targets + 1) {
  const Table x{whole.columns, whole.rows, 1, 0, nullptr, nullptr, false};
  const Index stride = stride_of(rows);
  const Panel high{values_.data(), stride, stride}, low{&values_[degree * stride], stride, stride};
  Buffer<double, 2048> scratch(kernels().basis_scratch(x));
  kernels().write_basis(x, rows, domain, degree, high, low, scratch.data());
  for (Index j = 0; j < degree; ++j) {
    const auto bytes = [=](Panel own) { return reinterpret_cast<char*>(own.data + j * stride); };
    columns_[j] = {bytes(high), sizeof(double), Type::float64, 0, bytes(low)};
  }
  for (Index t = 0; t < whole.targets; ++t) {
    columns_[degree + t] = from_row(whole.columns[1 + t], rows.begin);
  }
  if (whole.weights) {
    table.weights = &(columns_[degree + whole.targets] = from_row(*whole.weights, rows.begin));
  }
  table.columns = columns_.data();
  table.rows = rows.end - rows.begin;
  table.features = degree;
}

Polynomial::Polynomial(Index degree, Index targets)
    : series(degree, targets),
      size_(degree + 1),
      conversion_(size_ * size_),
      params_(targets * size_) {}

bool Polynomial::fit(const Table& table, bool intercept) {
  if (!find_domain(table, intercept, domain)) return false;
  const Digits digits = parts_of(table) > 1 ? Digits::most : Digits::all;
  if (!solve(table, intercept, digits)) return false;
  if (digits == Digits::most && series.rows > 0 && is_nearly_singular(series)) {
    solve(table, intercept, Digits::all);
  }
  find_conversion(intercept);
  return true;
}

bool Polynomial::solve(const Table& table, bool intercept, Digits digits) {
  Summary total(series.features, series.targets);
  std::vector<Summary> others(static_cast<std::size_t>(parts_of(table) - 1), total);
  const bool acceptable = all_parts(table, [&](Index part) {
    Summary& own = part ? others.data()[part - 1] : total;
    return summarize_rows(table, part_of(table, part), domain, digits, own);
  });
  if (!acceptable) return false;
  for (const Summary& other : others) total.merge(other);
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
