#include "bindings/records.hpp"

#include "bindings/bindings.hpp"
#include "solvers/solution.hpp"

namespace linreg {
namespace {

template <class Element, class T>
void copy_into(T* destination, Index count, py::handle source) {
  const Dense<Element> values(source);
  const auto bytes = static_cast<std::size_t>(count) * sizeof(T);
  if (static_cast<std::size_t>(values.size()) * sizeof(Element) != bytes) {
    throw py::value_error("the shapes of a summary do not agree");
  }
  memcpy(destination, values.data(), bytes);
}

const double* parts_of(const Twofold* numbers) { return reinterpret_cast<const double*>(numbers); }

}  // namespace

py::object as_native_summary(py::handle given) {
  if (Box<Summary>::is(given)) return py::reinterpret_borrow<py::object>(given);
  const Dense<double> products(given.attr("products"));
  const Index features = products.shape(0) - 1, width = products.shape(1);
  Summary summary(features, width - features);
  summary.rows = given.attr("rows").cast<Index>();
  summary.error = given.attr("error").cast<double>();
  summary.weight_exponent = given.attr("weight_exponent").cast<int>();
  copy_into<double>(&summary.weight, 1, given.attr("weight"));
  copy_into<int>(summary.exponent.data(), width, given.attr("exponent"));
  copy_into<double>(summary.precision.data(), width, given.attr("precision"));
  copy_into<double>(summary.anchor.data(), width, given.attr("anchor"));
  copy_into<double>(summary.offset.data(), width, given.attr("offset"));
  copy_into<double>(summary.products(0), (features + 1) * width, given.attr("products"));
  return Box<Summary>::make(std::move(summary));
}

ErrorTerms HeldFields::error_terms() {
  if (Box<Solution>::is(given_)) return Box<Solution>::of(given_).error_terms();
  order_ = Dense<int64_t>(given_.attr("order"));
  const py::object rms = given_.attr("residual_rms");
  return {order_.size(),
          static_cast<Index>(py::len(rms)),
          given_.attr("rank").cast<Index>(),
          given_.attr("n_obs").cast<Index>(),
          given_.attr("has_intercept").cast<bool>(),
          order_.data(),
          hold(given_.attr("factor")),
          hold(given_.attr("centre")),
          hold(rms)};
}

Residuals HeldFields::residuals() {
  const auto field = [&](const char* name) { return hold(given_.attr(name)); };
  return {field("coef"),         field("centre"),           field("centre_low"),
          field("centre_value"), field("centre_value_low"), nullptr};
}

void bind_records(py::module_&) {
#define FIELD(...) LINREG_GETTER(Summary, __VA_ARGS__)
  Box<Summary>::define(
      "linreg_fast._linreg_fast_native.Summary",
      {FIELD("rows", self.rows), FIELD("error", self.error),
       FIELD("weight_exponent", self.weight_exponent),
       FIELD("weight", make_array({2}, parts_of(&self.weight), owner)),
       FIELD("exponent", make_array({self.width}, self.exponent.data(), owner)),
       FIELD("precision", make_array({self.width}, self.precision.data(), owner)),
       FIELD("anchor", make_array({self.width}, self.anchor.data(), owner)),
       FIELD("offset", make_array({self.width, 2}, parts_of(self.offset.data()), owner)),
       FIELD("products",
             make_array({self.features + 1, self.width, 2}, parts_of(self.products(0)), owner))});
#undef FIELD

#define FIELD(...) LINREG_GETTER(Solution, __VA_ARGS__)
#define PER_FEATURE(name, array) FIELD(name, make_array({self.features}, array, owner))
#define WITH_FACTOR(name, array, ...) \
  FIELD(name, self.factor ? py::object(make_array({__VA_ARGS__}, array, owner)) : py::none())
#define PER_TARGET(name, array) FIELD(name, make_array({self.targets}, array, owner))
  Box<Solution>::define(
      "linreg_fast._linreg_fast_native.Solution",
      {FIELD("step", static_cast<int>(self.step)),
       FIELD("has_intercept", self.has_intercept),
       FIELD("n_obs", self.rows),
       FIELD("rank", self.rank),
       FIELD("coef", make_array({self.targets, self.features}, self.coefs, owner)),
       PER_TARGET("intercept", self.intercept),
       FIELD("root_weight", self.root_weight),
       PER_TARGET("residual_rms", self.residual_rms),
       PER_TARGET("target_spread", self.spread + self.features),
       PER_FEATURE("centre", self.centre_high),
       PER_FEATURE("centre_low", self.centre_low),
       PER_TARGET("centre_value", self.centre_high + self.features),
       PER_TARGET("centre_value_low", self.centre_low + self.features),
       FIELD("slope", *self.coefs),
       FIELD("stderr", py::none()),
       WITH_FACTOR("spread", self.spread, self.features),
       WITH_FACTOR("order", self.order, self.features),
       WITH_FACTOR("factor", self.factor, self.features, self.features),
       WITH_FACTOR("tolerance", self.tolerance, self.features),
       PER_TARGET("unmerged", self.unmerged),
       FIELD("loose_intercept", self.loose_intercept),
       FIELD("own_constant", self.own_constant)});
#undef WITH_FACTOR
#undef PER_TARGET
#undef PER_FEATURE
#undef FIELD
}

}  // namespace linreg
