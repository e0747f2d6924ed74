// Single fits, summaries and descent.
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"
#include "bindings/views.hpp"
#include "solvers/descent.hpp"
#include "solvers/least_squares.hpp"
#include "solvers/precise.hpp"

namespace linreg {
namespace {

// Wider tables may be better served by another route, or not fit in memory: the facade decides.
constexpr Index kMostPlainFeatures = 32;

// Records are bytes: immutable, and far cheaper to create than arrays.
struct Record {
  explicit Record(Index doubles)
      : bytes(py::reinterpret_steal<py::object>(PyBytes_FromStringAndSize(nullptr, doubles * 8))) {
    if (!bytes) throw py::error_already_set();
    data = reinterpret_cast<double*>(PyBytes_AS_STRING(bytes.ptr()));
    prefer_huge_pages(data, static_cast<std::size_t>(doubles) * 8);
  }

  py::object bytes;
  double* data;
};

Model model_of(const Dense<double>& alphas, bool intercept, bool penalize_intercept) {
  return {intercept, penalize_intercept, alphas.data(), alphas.size() > 1};
}

Record fit_table(const Table& table, const Model& model) {
  Record record(Solution::size(table.features, table.targets));
  run(size_of_fit(table), [&] { fit(table, model, {record.data, table.features, table.targets}); });
  return record;
}

py::object fit_plain(py::handle x, py::handle y, py::handle weights, py::handle alpha,
                     py::handle intercept, py::handle drop) {
  if (!PlainView::accepts(x, y, weights)) return py::none();
  const PlainView view(x, y, weights, drop.ptr() == Py_True);
  const Table& table = view.table();
  if (table.drop_missing && table.targets > 1) return py::none();
  if (table.features > kMostPlainFeatures && table.rows < 4 * table.features) return py::none();
  if (table.features > 32 * kMostPlainFeatures) return py::none();
  const double penalty = PyFloat_AS_DOUBLE(alpha.ptr());
  return fit_table(table, {intercept.ptr() == Py_True, false, &penalty}).bytes;
}

// A whole default fit_line in one call, because each Python step costs a tenth of a small fit.
// It fills the slots of a new LineFit, whose type is given, or returns None.
py::object fit_default_line(py::handle x, py::handle y, py::handle line_fit) {
  if (backend_variable() || !PlainView::accepts_line(x, y)) return py::none();
  const Record record = fit_table(PlainView(x, y, py::none(), false).table(), {});
  const Solution solution(record.data, 1, 1);
  if (solution.status() != Status::solved) return py::none();
  static PyObject* const names[] = {
      PyUnicode_InternFromString("slope"), PyUnicode_InternFromString("intercept"),
      PyUnicode_InternFromString("_state"), PyUnicode_InternFromString("native")};
  static PyObject* const kinds = Py_BuildValue("(s)", "numbers");
  const py::float_ slope(*solution.coef(0)), intercept(solution.intercept(0));
  const py::object values[] = {
      slope, intercept,
      py::make_tuple(record.bytes, true, py::handle(names[3]), false, py::handle(kinds), false)};
  auto line = py::reinterpret_steal<py::object>(
      PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(line_fit.ptr()), 0));
  for (int i = 0; i < 3; ++i) {
    if (!line || PyObject_GenericSetAttr(line.ptr(), names[i], values[i].ptr()) < 0)
      throw py::error_already_set();
  }
  return line;
}

py::object fit_blocks(const py::sequence& x, const py::sequence& y, py::handle weights, bool drop,
                      const Dense<double>& alphas, bool intercept, bool penalize_intercept) {
  return fit_table(TableView(x, y, weights, drop).table(),
                   model_of(alphas, intercept, penalize_intercept))
      .bytes;
}

py::object summarize_blocks(const py::sequence& x, const py::sequence& y, py::handle weights,
                            bool drop, bool intercept) {
  const TableView view(x, y, weights, drop);
  const Table& table = view.table();
  Dense<double> summary(Summary::size(table.features, table.targets));
  const Summary out(summary.mutable_data(), table.features, table.targets);
  bool acceptable = false;
  run(size_of_fit(table), [&] { acceptable = summarize(table, intercept, out); });
  if (!acceptable) return py::none();
  return std::move(summary);
}

Dense<double> merge(const Dense<double>& first, const Dense<double>& second, Index features,
                    Index targets) {
  Dense<double> merged(first.size(), first.data());
  std::vector<double> other(second.data(), second.data() + second.size());
  const Summary out(merged.mutable_data(), features, targets);
  run(20 * static_cast<double>(first.size()),
      [&] { out.merge({other.data(), features, targets}); });
  return merged;
}

py::object solve(const Dense<double>& data, Index features, Index targets,
                 const Dense<double>& alphas, bool intercept) {
  const Summary summary(const_cast<double*>(data.data()), features, targets);  // only read
  const Model model = model_of(alphas, intercept, false);
  const Record record(Solution::size(features, targets));
  run(static_cast<double>(data.size() * features),
      [&] { solve_precisely(summary, model, {record.data, features, targets}); });
  return record.bytes;
}

py::tuple descend_from(const Dense<double>& hessian, const Dense<double>& pull,
                       const Dense<double>& gauge, const Dense<double>& mix,
                       const Dense<double>& start, double rate, double momentum, double tolerance,
                       double blow_up, bool sequential, Index most_steps, bool keep_history) {
  const Index size = start.size();
  const Descent descent{hessian.data(), pull.data(), gauge.data(), mix.data(), size,
                        rate,           momentum,    tolerance,    blow_up,    sequential};
  Dense<double> params(size, start.data());
  double* const moving = params.mutable_data();
  std::vector<double> history;
  DescentOutcome outcome{};
  run_without_gil(
      [&] { outcome = descend(descent, moving, most_steps, keep_history ? &history : nullptr); });
  return py::make_tuple(params, outcome.steps, outcome.norm,
                        Dense<double>({keep_history ? outcome.steps : 0, size}, history.data()));
}

}  // namespace

void bind_fits(py::module_& module) {
  module.def("fit_plain", fit_plain);
  module.def("fit_default_line", fit_default_line);
  module.def("fit", fit_blocks);
  module.def("summarize", summarize_blocks);
  module.def("merge", merge);
  module.def("solve", solve);
  module.def("descend", descend_from);
}

}  // namespace linreg
