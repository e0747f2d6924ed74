// Functions, objects and arrays at the cost of the C API. pybind11's general dispatch and instance
// registry would each take longer than a small fit.
#pragma once

#include <pybind11/numpy.h>

#include <initializer_list>
#include <new>
#include <utility>
#include <vector>

#include "runtime/index.hpp"

namespace linreg {

namespace py = pybind11;

// An attribute, by a name that is interned once.
#define LINREG_FIELD(object, name)                                 \
  field_of(object, [] {                                            \
    static PyObject* const key = PyUnicode_InternFromString(name); \
    return key;                                                    \
  }())

inline py::object steal(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

inline py::object field_of(py::handle object, PyObject* name) {
  return steal(PyObject_GetAttr(object.ptr(), name));
}

// A Python object that holds a T.
template <class T>
struct Box {
  PyObject_HEAD T value;

  static inline PyTypeObject* type = nullptr;

  static void define(const char* name, std::initializer_list<PyGetSetDef> fields) {
    static std::vector<PyGetSetDef> getters(fields);
    getters.emplace_back();
    const destructor release = [](PyObject* self) {
      reinterpret_cast<Box*>(self)->value.~T();
      PyObject_Free(self);
      Py_DECREF(type);
    };
    PyType_Slot slots[] = {
        {Py_tp_getset, getters.data()}, {Py_tp_dealloc, reinterpret_cast<void*>(release)}, {}};
    PyType_Spec spec{name, sizeof(Box), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    type = reinterpret_cast<PyTypeObject*>(steal(PyType_FromSpec(&spec)).release().ptr());
  }

  template <class... Arguments>
  static py::object make(Arguments&&... arguments) {
    static_assert(std::is_nothrow_constructible_v<T, Arguments...>);
    py::object self = steal(_PyObject_New(type));
    new (&reinterpret_cast<Box*>(self.ptr())->value) T(std::forward<Arguments>(arguments)...);
    return self;
  }

  static bool is(py::handle object) { return Py_TYPE(object.ptr()) == type; }

  static T& of(py::handle object) {
    if (!is(object)) throw py::type_error(std::string("expected a ") + type->tp_name);
    return reinterpret_cast<Box*>(object.ptr())->value;
  }
};

template <class Work>
PyObject* translating_errors(const Work& work) {
  try {
    auto result = work();
    if constexpr (std::is_base_of_v<py::object, decltype(result)>) {
      return result.release().ptr();
    } else {
      return py::cast(result).release().ptr();
    }
  } catch (...) {
    py::detail::try_translate_exceptions();
    return nullptr;
  }
}

// A read-only attribute of a Box<T>: an expression of `self`, which `owner` holds.
#define LINREG_GETTER(T, name, ...)                               \
  PyGetSetDef {                                                   \
    name,                                                         \
        [](PyObject* owner, void*) {                              \
          [[maybe_unused]] auto& self = Box<T>::of(owner);        \
          return translating_errors([&] { return __VA_ARGS__; }); \
        },                                                        \
        nullptr, nullptr, nullptr                                 \
  }

template <class Result, class... Arguments, std::size_t... kPlaces>
Result call_with(Result (*function)(Arguments...), [[maybe_unused]] PyObject* const* given,
                 Py_ssize_t count, std::index_sequence<kPlaces...>) {
  if (count != sizeof...(Arguments)) throw py::type_error("wrong number of arguments");
  return function(py::cast<std::decay_t<Arguments>>(py::handle(given[kPlaces]))...);
}

template <class Result, class... Arguments>
constexpr auto places_of(Result (*)(Arguments...)) {
  return std::index_sequence_for<Arguments...>{};
}

// Like module.def, for positional arguments only.
template <auto kFunction>
void define(py::module_& module, const char* name) {
  PyObject* (*const call)(PyObject*, PyObject* const*,
                          Py_ssize_t) = [](PyObject*, PyObject* const* given, Py_ssize_t count) {
    return translating_errors(
        [&] { return call_with(kFunction, given, count, places_of(kFunction)); });
  };
  static PyMethodDef method{name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)),
                            METH_FASTCALL, nullptr};
  module.attr(name) = steal(PyCFunction_New(&method, module.ptr()));
}

template <class T>
py::handle dtype_of() {
  static const py::handle dtype = py::dtype::of<T>().release();
  return dtype;
}

// A C-ordered array: new and uninitialised, or a read-only view of memory that `owner` holds.
template <class T>
py::array make_array(std::initializer_list<Py_intptr_t> shape, const T* data = nullptr,
                     py::handle owner = {}) {
  const auto& api = py::detail::npy_api::get();
  py::object array = steal(api.PyArray_NewFromDescr_(
      api.PyArray_Type_, dtype_of<T>().inc_ref().ptr(), static_cast<int>(shape.size()),
      shape.begin(), nullptr, const_cast<T*>(data), 0, nullptr));
  if (owner) api.PyArray_SetBaseObject_(array.ptr(), owner.inc_ref().ptr());
  return py::reinterpret_steal<py::array>(array.release());
}

// Subclasses, such as masked arrays, mean more than their bytes.
inline bool is_ndarray(py::handle object) {
  return Py_TYPE(object.ptr()) == py::detail::npy_api::get().PyArray_Type_;
}

inline py::array as_array(py::handle object) { return py::reinterpret_borrow<py::array>(object); }

template <class T>
bool is_dense(py::handle object) {
  if (!is_ndarray(object)) return false;
  const auto* array = py::detail::array_proxy(object.ptr());
  constexpr int kWanted = py::array::c_style | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
  const py::handle wanted = dtype_of<T>();
  return (array->flags & kWanted) == kWanted &&
         (array->descr == wanted.ptr() ||
          py::detail::npy_api::get().PyArray_EquivTypes_(array->descr, wanted.ptr()));
}

// The elements of a C-ordered array of T, or null for None. Anything else is converted to one.
template <class T>
class Dense {
 public:
  explicit Dense(py::handle object) {
    if (object.is_none()) return;
    array_ = is_dense<T>(object) ? py::reinterpret_borrow<py::object>(object)
                                 : py::array_t<T, py::array::c_style | py::array::forcecast>(
                                       py::reinterpret_borrow<py::object>(object));
    data_ = reinterpret_cast<T*>(py::detail::array_proxy(array_.ptr())->data);
  }

  T* data() const { return data_; }
  Index size() const { return as_array(array_).size(); }
  Index ndim() const { return as_array(array_).ndim(); }
  Index shape(Index axis) const { return as_array(array_).shape(axis); }

 private:
  py::object array_;
  T* data_ = nullptr;
};

}  // namespace linreg
