#include "bench/worker/host_memory.h"

#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <cstring>

namespace rollmark::bench {
namespace {

TEST(HostMemory, MarksABlockOfAnySizeThatWasJustFreed) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "The sanitizer's allocator cannot be told to poison";
#endif
  constexpr uint8_t kMark = 0x7B;
  for (size_t bytes = 24; bytes < 2048; bytes += 8) {
    std::array<void* volatile, 16> stale{};
    for (auto& block : stale) {
      block = std::malloc(bytes);
      std::memset(block, 1, bytes);
    }
    for (void* block : stale) std::free(block);

    void* volatile fresh = nullptr;
    with_marked_allocations(kMark, [&] { fresh = std::malloc(bytes); });
    const uint8_t last = static_cast<const uint8_t*>(fresh)[bytes - 1];
    std::free(fresh);
    ASSERT_EQ(last, kMark) << bytes << " bytes";
  }
}

}  // namespace
}  // namespace rollmark::bench
