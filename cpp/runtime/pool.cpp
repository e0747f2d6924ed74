#include "runtime/pool.hpp"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace linreg {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kPollInterval = std::chrono::milliseconds(100);
// Long enough to bridge the gap between two passes of one fit, which a sleep would not.
constexpr auto kSpinTime = std::chrono::microseconds(100);

thread_local Call* current_call = nullptr;
thread_local bool owns_call = false;
thread_local bool inside_task = false;

template <class Condition>
bool spin_until(const Condition& done) {
  const auto deadline = Clock::now() + kSpinTime;
  while (!done()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

struct Job {
  Index count;
  void (*task)(const void*, Index);
  const void* context;
  Call* call;
  std::atomic<Index> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  void work() {
    const bool was_inside = inside_task;
    inside_task = true;
    try {
      for (Index i; !failed && (i = next++) < count;) {
        checkpoint();
        task(context, i);
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
    inside_task = was_inside;
  }
};

class Pool {
 public:
  // Shares the job with up to `helpers` workers. A second caller works alone rather than wait.
  void run(Job& job, int helpers) {
    if (busy_.exchange(true)) return job.work();
    hire(helpers);
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      job_ = &job;
      vacancies_ = helpers;
    }
    for (int i = 0; i < helpers; ++i) posted_.notify_one();
    job.work();
    wait_for_helpers(*job.call);
    busy_ = false;
  }

 private:
  void hire(int helpers) {
    try {
      for (; workers_ < helpers; ++workers_) std::thread([this] { serve(); }).detach();
    } catch (const std::exception&) {
      // The threads that did start, or the caller alone, do the work.
    }
  }

  void wait_for_helpers(Call& call) {
    const auto finished = [this] { return working_ == 0; };
    std::unique_lock<std::mutex> lock(mutex_);
    vacancies_ = 0;
    lock.unlock();
    while (!spin_until(finished)) {
      call.poll_if_due();
      lock.lock();
      finished_.wait_for(lock, kPollInterval, finished);
      lock.unlock();
    }
  }

  void serve() {
    const auto wanted = [this] { return vacancies_ > 0; };
    for (;;) {
      spin_until(wanted);
      std::unique_lock<std::mutex> lock(mutex_);
      posted_.wait(lock, wanted);
      --vacancies_;
      ++working_;
      Job& job = *job_;
      lock.unlock();
      current_call = job.call;
      job.work();
      lock.lock();
      if (--working_ == 0) finished_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_, finished_;
  std::atomic<bool> busy_{false};
  std::atomic<int> vacancies_{0}, working_{0};
  int workers_ = 0;
  Job* job_ = nullptr;
};

// Never destroyed, so exit has no workers to join. A forked child has none of the workers and may
// hold a locked mutex, so it builds a fresh pool over the old one.
Pool* const pool = [] {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, [] { new (pool) Pool; });
#endif
  return new Pool;
}();

}  // namespace

Call::Call(int threads, Poll poll, void* context)
    : threads_(threads),
      poll_(poll),
      context_(context),
      next_poll_(Clock::now() + kPollInterval),
      outer_(current_call),
      outer_was_owner_(owns_call) {
  current_call = this;
  owns_call = true;
}

Call::~Call() {
  current_call = outer_;
  owns_call = outer_was_owner_;
}

void Call::poll_if_due() {
  if (!poll_ || stopped() || Clock::now() < next_poll_) return;
  if (poll_(context_)) stopped_ = true;
  next_poll_ = Clock::now() + kPollInterval;
}

void checkpoint() {
  Call* const call = current_call;
  if (!call) return;
  if (owns_call) call->poll_if_due();
  if (call->stopped()) throw Interrupted{};
}

int available_threads() { return current_call && !inside_task ? current_call->threads() : 1; }

void run_tasks(Index count, void (*task)(const void*, Index), const void* context) {
  Job job{count, task, context, current_call};
  const auto helpers = static_cast<int>(smaller(available_threads(), count)) - 1;
  if (helpers > 0) {
    pool->run(job, helpers);
  } else {
    job.work();
  }
  if (job.error) std::rethrow_exception(job.error);
  checkpoint();
}

}  // namespace linreg
