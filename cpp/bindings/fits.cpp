// Single fits, summaries and descent.
#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"
#include "bindings/records.hpp"
#include "bindings/table.hpp"
#include "solvers/descent.hpp"
#include "solvers/least_squares.hpp"
#include "solvers/wide.hpp"

namespace linreg {
namespace {

// One alpha, or an array of one per target.
class Alphas {
 public:
  explicit Alphas(py::handle given)
      : array_(PyFloat_Check(given.ptr()) ? Py_None : given),
        only_(array_.data() ? 0 : PyFloat_AS_DOUBLE(given.ptr())) {}

  Model model(bool intercept, bool penalize_intercept) const {
    if (!array_.data()) return {intercept, penalize_intercept, &only_, false};
    return {intercept, penalize_intercept, array_.data(), array_.size() > 1};
  }

 private:
  Dense<double> array_;
  double only_;
};

py::object fit_table(py::handle view, py::handle given, bool intercept, bool penalize_intercept) {
  const Table& table = table_of(view);
  const Alphas alphas(given);
  const Model model = alphas.model(intercept, penalize_intercept);
  Solution solution(table.features, table.targets);
  bool acceptable = false;
  run(size_of_fit(table), [&] { acceptable = fit(table, model, solution); });
  return acceptable ? Box<Solution>::make(std::move(solution)) : py::none();
}

py::object fit_wide_table(py::handle view, py::handle given, bool intercept) {
  const Table& table = table_of(view);
  const Alphas alphas(given);
  const Model model = alphas.model(intercept, false);
  Solution solution(table.features, table.targets, false);
  const auto rows = static_cast<double>(table.rows);
  bool accurate = false;
  run(rows * (rows / 2 + static_cast<double>(table.targets)) * static_cast<double>(table.features),
      [&] { accurate = fit_wide(table, model, solution); });
  return accurate ? Box<Solution>::make(std::move(solution)) : py::none();
}

py::object summarize_table(py::handle view, bool intercept) {
  const Table& table = table_of(view);
  Summary summary(table.features, table.targets);
  bool acceptable = false;
  run(size_of_fit(table), [&] { acceptable = summarize(table, intercept, summary); });
  return acceptable ? Box<Summary>::make(std::move(summary)) : py::none();
}

py::object merge(py::handle first, py::handle second) {
  Summary merged = Box<Summary>::of(as_native_summary(first));
  const py::object boxed = as_native_summary(second);
  const Summary& other = Box<Summary>::of(boxed);
  run(40 * static_cast<double>(merged.all_products.size()), [&] { merged.merge(other); });
  return Box<Summary>::make(std::move(merged));
}

py::object solve_summary(py::handle any_summary, py::handle given, bool intercept) {
  const py::object boxed = as_native_summary(any_summary);
  const Summary& summary = Box<Summary>::of(boxed);
  const Alphas alphas(given);
  const Model model = alphas.model(intercept, false);
  Solution solution(summary.features, summary.targets);
  run(2 * static_cast<double>(summary.features * summary.features * summary.width),
      [&] { solve(summary, model, solution); });
  return Box<Solution>::make(std::move(solution));
}

py::tuple descend_from(py::handle given) {
  const auto number = [&](const char* name) { return given.attr(name).cast<double>(); };
  const Dense<double> hessian(given.attr("hessian")), linear(given.attr("linear")),
      test_scales(given.attr("test_scales")), last_scales(given.attr("last_scales")),
      start(given.attr("start"));
  const Index size = start.size(), most_steps = given.attr("most_steps").cast<Index>();
  const bool keep_history = given.attr("keep_history").cast<bool>();
  const Descent descent{hessian.data(),
                        linear.data(),
                        test_scales.data(),
                        last_scales.data(),
                        size,
                        number("rate"),
                        number("momentum"),
                        number("tolerance"),
                        number("blow_up"),
                        given.attr("sequential").cast<bool>()};
  py::array_t<double> params(size, start.data());
  double* const moving = params.mutable_data();
  std::vector<double> history;
  DescentOutcome outcome{};
  run_without_gil(
      [&] { outcome = descend(descent, moving, most_steps, keep_history ? &history : nullptr); });
  return py::make_tuple(
      params, outcome.steps, outcome.norm,
      py::array_t<double>({keep_history ? outcome.steps : 0, size}, history.data()));
}

}  // namespace

void bind_fits(py::module_& module) {
  define<fit_table>(module, "fit");
  define<fit_wide_table>(module, "fit_wide");
  define<summarize_table>(module, "summarize");
  define<merge>(module, "merge");
  define<solve_summary>(module, "solve");
  define<descend_from>(module, "descend");
}

}  // namespace linreg
