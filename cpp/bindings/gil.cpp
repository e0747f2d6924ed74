#include "bindings/gil.hpp"

#include <atomic>
#include <exception>

#include "runtime/pool.hpp"

namespace linreg {
namespace {

std::atomic<int> process_threads{1};
thread_local int own_limit = 0;

bool signal_raised(void* state) {
  take_gil(static_cast<PyThreadState*>(state));
  const bool raised = PyErr_CheckSignals() != 0;
  PyEval_SaveThread();
  return raised;
}

}  // namespace

void set_threads(int threads) { process_threads = threads; }

void limit_this_thread(int threads) { own_limit = threads; }

void run_without_gil(const std::function<void()>& work) {
  std::exception_ptr error;
  PyThreadState* const state = PyEval_SaveThread();
  try {
    const Call call(own_limit > 0 ? own_limit : process_threads.load(), signal_raised, state);
    work();
  } catch (...) {
    error = std::current_exception();
  }
  take_gil(state);
  if (PyErr_Occurred()) throw pybind11::error_already_set();
  if (error) std::rethrow_exception(error);
}

}  // namespace linreg
