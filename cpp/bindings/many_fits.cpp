// Batches, groups and windows.
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"
#include "bindings/views.hpp"
#include "solvers/labels.hpp"
#include "solvers/members.hpp"
#include "solvers/rolling.hpp"

namespace linreg {
namespace {

template <class T>
T* output(const py::object& array) {
  return static_cast<T*>(py::reinterpret_borrow<py::array>(array).mutable_data());
}

// Reads a linreg_fast._records.ManyFits.
ManyFits many_fits_of(const py::tuple& fits) {
  const Index detail_width = py::array(fits[7]).shape(1);
  return {fits[0].cast<bool>(),
          fits[1].cast<double>(),
          fits[2].cast<Index>(),
          output<double>(fits[3]),
          output<double>(fits[4]),
          output<int64_t>(fits[5]),
          output<State>(fits[6]),
          detail_width > 0 ? output<double>(fits[7]) : nullptr,
          detail_width};
}

py::array first_values(const py::sequence& blocks) { return py::tuple(blocks[0])[0]; }

bool batch(const py::sequence& x, const py::sequence& y, py::handle weights, bool drop,
           const py::tuple& out) {
  const TableView view(x, y, weights, drop);
  const ManyFits fits = many_fits_of(out);
  const py::array features = first_values(x), target = first_values(y);
  std::vector<Axis> axes;
  double size = size_of_fit(view.table());
  for (py::ssize_t a = 0; a + 2 < features.ndim(); ++a) {
    if (features.shape(a) == 1) continue;
    axes.push_back({features.shape(a), features.strides(a), target.strides(a),
                    weights.is_none() ? 0 : weights.cast<py::array>().strides(a)});
    size *= static_cast<double>(features.shape(a));
  }
  bool acceptable = false;
  run(size, [&] { acceptable = fit_batch(view.table(), axes, fits); });
  return acceptable;
}

bool grouped(const py::sequence& x, const py::sequence& y, py::handle weights, bool drop,
             const Dense<Index>& order, const Dense<Index>& bounds, const py::tuple& out) {
  TableView view(x, y, weights, drop);
  view.set_order(order.data());
  const ManyFits fits = many_fits_of(out);
  bool acceptable = false;
  run(4 * size_of_fit(view.table()),
      [&] { acceptable = fit_groups(view.table(), bounds.data(), bounds.size() - 1, fits); });
  return acceptable;
}

bool rolling(const py::sequence& x, const py::sequence& y, py::handle weights, bool drop,
             const Dense<Index>& order, const Dense<Index>& bounds, const py::tuple& window,
             const py::tuple& out) {
  TableView view(x, y, weights, drop);
  if (order.size() > 0) view.set_order(order.data());
  const auto ticks = window[1].cast<Dense<int64_t>>();
  const auto times = window[2].cast<Dense<double>>();
  const auto gaps = window[4].cast<Dense<double>>();
  const Windows windows{window[0].cast<Index>(), ticks.size() > 0 ? ticks.data() : nullptr,
                        times.size() > 0 ? times.data() : nullptr, window[3].cast<uint64_t>(),
                        gaps.data()};
  const ManyFits fits = many_fits_of(out);
  bool acceptable = false;
  run(20 * size_of_fit(view.table()), [&] {
    acceptable = fit_rolling(view.table(), windows, bounds.data(), bounds.size() - 1, fits);
  });
  return acceptable;
}

py::tuple numbered(const Dense<uint64_t>& keys) {
  const Index rows = keys.shape(0), words = keys.shape(1);
  Dense<Index> codes(rows);
  Index* const out = codes.mutable_data();
  std::vector<Index> first_rows;
  run(20 * static_cast<double>(rows),
      [&] { first_rows = number_labels(keys.data(), rows, words, out); });
  return py::make_tuple(codes,
                        Dense<Index>(static_cast<Index>(first_rows.size()), first_rows.data()));
}

py::tuple ordered(const Dense<Index>& codes, const Dense<Index>& ranks) {
  Dense<Index> order(codes.size()), bounds(ranks.size() + 1);
  Index *const rows = order.mutable_data(), *const limits = bounds.mutable_data();
  run(20 * static_cast<double>(codes.size()),
      [&] { order_rows(codes.data(), codes.size(), ranks.data(), ranks.size(), rows, limits); });
  return py::make_tuple(order, bounds);
}

}  // namespace

void bind_many_fits(py::module_& module) {
  module.def("fit_batch", batch);
  module.def("fit_groups", grouped);
  module.def("fit_rolling", rolling);
  module.def("number_labels", numbered);
  module.def("order_rows", ordered);
}

}  // namespace linreg
