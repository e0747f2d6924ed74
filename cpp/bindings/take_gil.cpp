// While the interpreter shuts down, Python ends a daemon thread that asks for the GIL by unwinding
// its stack, which would release Python objects without the GIL. Such a thread sleeps instead.
//
// This file is compiled without exceptions. The handler then runs before any C++ frame is unwound,
// which only the system's own C++ runtime would survive.
#include <Python.h>

#ifndef _WIN32
#include <pthread.h>
#include <unistd.h>
#endif

namespace linreg {

void take_gil(PyThreadState* state) {
#ifdef _WIN32
  PyEval_RestoreThread(state);  // here a thread ends without unwinding
#else
  void (*const sleep_for_ever)(void*) = [](void*) {
    for (;;) pause();
  };
  pthread_cleanup_push(sleep_for_ever, nullptr);
  PyEval_RestoreThread(state);
  pthread_cleanup_pop(0);
#endif
}

}  // namespace linreg
