#pragma once

#include <cstdint>

namespace rollmark::cpu {

/// A reference to a function of an item's number, which must not throw.
class Task {
 public:
  template <class Function>
  Task(const Function& function)
      : function_(&function),
        call_([](const void* self, int64_t item) { (*static_cast<const Function*>(self))(item); }) {
  }

  void operator()(int64_t item) const { call_(function_, item); }

 private:
  const void* function_;
  void (*call_)(const void*, int64_t);
};

/// How many threads a pass over this many bytes deserves, at most `threads` (0 is one for each
/// usable core). Waking a thread costs more than a small job does.
int threads_for(int64_t bytes, int threads);

/// Runs items 0 to `items` - 1, each once, on up to `threads` threads of which the caller's is one.
/// Any number of threads may call this at once, and so may a child after fork(). Items run in
/// the default floating-point mode, whatever the caller's.
void parallel_for(int64_t items, int threads, Task task);

}  // namespace rollmark::cpu
