#include "bench/worker/host_memory.h"

#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <thread>

namespace rollmark::bench {
namespace {

constexpr int64_t kRoomForImports = int64_t{1} << 30;

int64_t status_bytes(std::string_view key) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(key)) return std::stoll(line.substr(key.size())) * 1024;
  }
  return 0;
}

int64_t resident_bytes() { return status_bytes("VmRSS:"); }

bool reset_high_water_mark() {
  std::ofstream request("/proc/self/clear_refs");
  return static_cast<bool>(request << '5' << std::flush);
}

// Some sandboxes keep no high-water mark that can be reset.
int64_t watched_peak(const std::function<void()>& call) {
  int64_t peak = 0;
  {
    const std::jthread watcher([&peak](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        peak = std::max(peak, resident_bytes());
        std::this_thread::sleep_for(std::chrono::microseconds(200));
      }
    });
    call();
  }
  return std::max(peak, resident_bytes());
}

// glibc keeps seven small blocks of each size for a thread, and M_PERTURB misses whatever passes
// through that cache. Once it is full of marked blocks, no stale one enters it.
void mark_thread_cache(uint8_t byte) {
  constexpr size_t kSmallest = 24, kStep = 16, kLargest = 1032;
  for (size_t bytes = kSmallest; bytes <= kLargest; bytes += kStep) {
    std::array<void* volatile, 7> blocks{};  // Volatile, or the compiler drops it all as unused.
    for (auto& block : blocks) {
      block = std::malloc(bytes);
      if (block != nullptr) std::memset(block, byte, bytes);
    }
    for (void* block : blocks) std::free(block);
  }
}

}  // namespace

void cap_host_memory(int64_t free_bytes, std::optional<int64_t> limit_bytes) {
  int64_t room = free_bytes - free_bytes / 16;
  if (limit_bytes && *limit_bytes < room - kRoomForImports) room = *limit_bytes + kRoomForImports;
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = std::min<rlim_t>(status_bytes("VmData:") + room, limit.rlim_max);
  setrlimit(RLIMIT_DATA, &limit);
}

int64_t host_memory_growth(const std::function<void()>& call) {
  malloc_trim(0);  // Or the call would reuse pages that are resident already.
  const int64_t before = resident_bytes();
  if (!reset_high_water_mark()) return std::max<int64_t>(watched_peak(call) - before, 0);
  call();
  return std::max<int64_t>(status_bytes("VmHWM:") - before, 0);
}

void keep_freed_host_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);  // The most that it takes.
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
}

void with_marked_allocations(uint8_t byte, const std::function<void()>& call) {
  struct Marking {
    explicit Marking(uint8_t mark) { mallopt(M_PERTURB, mark ^ 0xFF); }
    ~Marking() { mallopt(M_PERTURB, 0); }
  };
  const Marking marking(byte);
  mark_thread_cache(byte);
  call();
}

}  // namespace rollmark::bench
