#include "runtime/pool.hpp"

#include <algorithm>
#include <stdexcept>
#include <thread>

#include "tests/support.hpp"

namespace linreg::tests {
namespace {

bool runs_each_task_once(int threads) {
  const Call call(threads);
  std::vector<int> runs(100);
  for (int round = 0; round < 200; ++round) {
    parallel_for(10, [&](Index outer) {
      parallel_for(10, [&](Index inner) { ++runs.data()[outer * 10 + inner]; });
    });
  }
  return std::count(runs.begin(), runs.end(), 200) == 100;
}

template <class Error, class Task>
bool throws(const Task& task) {
  try {
    parallel_for(8, task);
  } catch (const Error&) {
    return true;
  }
  return false;
}

}  // namespace

void test_pool() {
  bool results[4];
  std::vector<std::thread> callers;
  for (int i = 0; i < 4; ++i)
    callers.emplace_back([&results, i] { results[i] = runs_each_task_once(2 + i); });
  for (std::thread& caller : callers) caller.join();
  for (bool result : results) EXPECT(result);
  {
    const Call call(4);
    EXPECT(throws<std::bad_alloc>([](Index i) {
      if (i == 5) throw std::bad_alloc();
    }));
  }
  {
    const Call call(4, [](void*) { return true; });
    EXPECT(throws<Interrupted>([](Index) {
      for (;;) checkpoint();
    }));
  }
  EXPECT(runs_each_task_once(4));
}

}  // namespace linreg::tests
