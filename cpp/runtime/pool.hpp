// A small thread pool that is safe to fork, to enter from many threads and to leave at exit.
#pragma once

#include <atomic>
#include <chrono>

#include "runtime/index.hpp"
#include "runtime/interrupt.hpp"

namespace linreg {

// One call into the core: how many threads it may use, and how it learns of an interrupt.
// It governs the constructing thread while it lives. Without one, work runs on a single thread.
class Call {
 public:
  using Poll = bool (*)(void* context);

  // `poll` runs on the constructing thread, about ten times a second; true stops the call.
  explicit Call(int threads, Poll poll = nullptr, void* context = nullptr);
  ~Call();
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  int threads() const { return threads_; }
  bool stopped() const { return stopped_.load(std::memory_order_relaxed); }
  void poll_if_due();

 private:
  int threads_;
  Poll poll_;
  void* context_;
  std::chrono::steady_clock::time_point next_poll_;
  std::atomic<bool> stopped_{false};
  Call* outer_;
  bool outer_was_owner_;
};

// The number of threads that parallel_for would try to use here.
int available_threads();

void run_tasks(Index count, void (*task)(const void*, Index), const void* context);

// Runs task(0) ... task(count - 1) in any order, and rethrows the first exception of any of them.
template <class Task>
void parallel_for(Index count, const Task& task) {
  if (count == 1) return task(0);
  run_tasks(count, [](const void* f, Index i) { (*static_cast<const Task*>(f))(i); }, &task);
}

}  // namespace linreg
