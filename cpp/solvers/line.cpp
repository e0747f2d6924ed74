#include "solvers/line.hpp"

#include "kernels/accuracy.hpp"

namespace linreg {
namespace {

// Longer sums would lose digits without compensation.
constexpr Index kMostRows = 32;

bool is_float64(const Column& column) { return column.type == Type::float64 && !column.low; }

}  // namespace

bool fit_short_line(const Table& table, const Model& model, Solution& out) {
  if (width(table) != 2 || table.rows < 1 || table.rows > kMostRows || table.weights ||
      table.order || !model.intercept || model.alpha(0) > 0) {
    return false;
  }
  const Column x = table.columns[0], y = table.columns[1];
  if (!is_float64(x) || !is_float64(y)) return false;
  const auto at = [](const Column& column, Index r) {
    return load<double>(column.data + r * column.stride);
  };
  const double x_shift = at(x, table.rows / 2), y_shift = at(y, table.rows / 2);
  double sum_x = 0, sum_y = 0, raw_xx = 0, raw_xy = 0, raw_yy = 0;
  for (Index r = 0; r < table.rows; ++r) {
    const double dx = at(x, r) - x_shift, dy = at(y, r) - y_shift;
    sum_x += dx;
    sum_y += dy;
    raw_xx += dx * dx;
    raw_xy += dx * dy;
    raw_yy += dy * dy;
  }
  const double n = static_cast<double>(table.rows), share = 1 / n;
  const double x_offset = sum_x * share, y_offset = sum_y * share;
  const double xx = raw_xx - sum_x * x_offset, xy = raw_xy - sum_x * y_offset,
               yy = raw_yy - sum_y * y_offset;
  const Twofold x_mean = two_sum(x_shift, x_offset), y_mean = two_sum(y_shift, y_offset);
  const double slope = xy / xx, lever = x_mean.hi * x_mean.hi * n / xx;
  const Evidence<double> evidence{n,
                                  n,
                                  raw_xx / xx,
                                  x.epsilon * x.epsilon * (lever + 1),
                                  lever,
                                  slope * xy + yy,
                                  slope * slope * raw_xx + raw_yy,
                                  y_mean.hi - slope * x_mean.hi,
                                  yy - slope * xy};
  if (!(xx > 0 && in_range(raw_xx) && in_range(raw_yy) && evidence.rank_is_full() &&
        evidence.coefficients_hold() && evidence.intercept_holds() && evidence.residuals_hold())) {
    return false;
  }
  out.step = Step::float64;
  out.rows = table.rows;
  out.rank = 1;
  out.root_weight = std::sqrt(n);
  *out.coefs = slope;
  *out.intercept = evidence.intercept;
  *out.residual_rms = std::sqrt(evidence.residual_squares * share);
  out.set_centre(0, x_mean);
  out.set_centre(1, y_mean);
  *out.factor = out.spread[0] = std::sqrt(xx * share);
  out.spread[1] = std::sqrt(yy * share);
  *out.order = 0;
  *out.tolerance = 0;
  *out.unmerged = false;
  return true;
}

}  // namespace linreg
