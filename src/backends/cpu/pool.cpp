#include "backends/cpu/pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>
#include <vector>

#include "backends/cpu/host.h"

namespace rollmark::cpu {
namespace {

constexpr int64_t kBytesPerThread = int64_t{128} << 10;
/// About what it costs to sleep and be woken.
constexpr std::chrono::microseconds kSpinTime{50};

/// A caller may be flushing subnormals to zero, under which distinct logits would compare equal.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
  ~DefaultFloatingPoint() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

struct Job {
  Task task;
  int64_t items;
  int threads;
  int seats;  ///< Workers that may still join.
  std::atomic<int> working{0};
  std::atomic<int64_t> next{0};

  /// Takes shrinking runs of items: long ones stream well, and short ones even out the finish.
  void work() {
    for (int64_t begin = next.load(); begin < items;) {
      const int64_t end = begin + std::max<int64_t>(1, (items - begin) / (int64_t{4} * threads));
      if (!next.compare_exchange_weak(begin, end)) continue;
      while (begin < end) task(begin++);
    }
  }
};

/// A caller never waits for a worker to arrive, only for those that did to finish. So a job ends
/// even if every worker is busy with another, or none could be started.
class Pool {
 public:
  void run(Job& job) {
    const int helpers = job.seats;
    std::unique_lock lock(mutex_);
    grow_to(helpers);
    open_.push_back(&job);
    any_open_ = true;
    lock.unlock();
    for (int i = 0; i < helpers; ++i) posted_.notify_one();

    job.work();

    lock.lock();
    close(job);
    wait(lock, left_, [&] { return job.working == 0; });
  }

 private:
  void grow_to(int workers) {
    try {
      for (; workers_ < workers; ++workers_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      return;  // The system has no more threads to give: those that there are do the work.
    }
  }

  void close(Job& job) {
    std::erase(open_, &job);
    any_open_ = !open_.empty();
  }

  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "rollmark");
    std::unique_lock lock(mutex_);
    for (;;) {
      wait(lock, posted_, [this] { return any_open_.load(); });
      Job& job = *open_.front();
      ++job.working;
      if (--job.seats == 0) close(job);
      lock.unlock();
      job.work();
      lock.lock();
      close(job);
      if (--job.working == 0) left_.notify_all();
    }
  }

  /// Spins briefly without the lock, then sleeps.
  template <class Condition>
  static void wait(std::unique_lock<std::mutex>& lock, std::condition_variable& signal,
                   const Condition& ready) {
    if (ready()) return;
    lock.unlock();
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (!(ready() && lock.try_lock()) && std::chrono::steady_clock::now() < deadline) {
    }
    if (!lock) lock.lock();
    signal.wait(lock, ready);
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable left_;
  std::vector<Job*> open_;
  std::atomic<bool> any_open_{false};
  int workers_ = 0;
};

/// Never destroyed, as its workers outlive static destructors. After fork() they are gone and its
/// mutex may be held for ever, so a child starts with a new one.
Pool* renew_pool() noexcept {
  alignas(Pool) static std::array<std::byte, sizeof(Pool)> storage;
  return new (storage.data()) Pool;
}

Pool* const pool = []() noexcept {
  pthread_atfork(nullptr, nullptr, [] { renew_pool(); });
  return renew_pool();
}();

}  // namespace

int threads_for(int64_t bytes, int threads) {
  const int64_t useful = bytes / kBytesPerThread;
  if (useful <= 1) return 1;
  return static_cast<int>(std::min<int64_t>(useful, threads > 0 ? threads : usable_cores()));
}

void parallel_for(int64_t items, int threads, Task task) {
  const DefaultFloatingPoint mode;  // Workers start from here, and inherit it.
  threads = static_cast<int>(std::min<int64_t>(threads, items));
  if (threads <= 1) {
    for (int64_t item = 0; item < items; ++item) task(item);
    return;
  }
  Job job{.task = task, .items = items, .threads = threads, .seats = threads - 1};
  pool->run(job);
}

}  // namespace rollmark::cpu
