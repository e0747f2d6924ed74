// Runs core code for Python: threads, the GIL and Ctrl-C.
#pragma once

#include <pybind11/pybind11.h>

#include <functional>

#include "kernels/table.hpp"

namespace linreg {

// The thread count of the process, and a limit for the calling thread alone (0 for none).
void set_threads(int threads);
void limit_this_thread(int threads);

void take_gil(PyThreadState* state);

void run_without_gil(const std::function<void()>& work);

// `size` is a rough count of multiply-adds. Small work keeps the GIL, which is cheaper.
template <class Work>
void run(double size, const Work& work) {
  if (size < 1e5) return work();
  run_without_gil(work);
}

inline double size_of_fit(const Table& table) {
  return static_cast<double>(table.rows + 10 * table.features) *
         static_cast<double>(table.features + 8) * static_cast<double>(width(table) + 1) / 2;
}

}  // namespace linreg
