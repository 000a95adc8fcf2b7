// The plain passes over memory that kernels are measured against. Included by kernels.cpp once for
// each target.

HWY_BEFORE_NAMESPACE();
namespace rollmark::cpu::HWY_NAMESPACE {

constexpr int64_t kVectorBytes = kLanes * sizeof(uint32_t);

HWY_INLINE Words load_words(const std::byte* from) {
  return hn::LoadU(kWords, reinterpret_cast<const uint32_t*>(from));
}

void read_pass(const std::byte* data, int64_t bytes) {
  Words seen = hn::Zero(kWords);
  int64_t at = 0;
  for (; at + kCacheLine <= bytes; at += kCacheLine) {
    prefetch(reinterpret_cast<uintptr_t>(data) + at + kReadAhead);
    for (int64_t i = 0; i < kCacheLine; i += kVectorBytes) {
      seen = hn::Or(seen, load_words(data + at + i));
    }
  }
  uint32_t result = hn::GetLane(hn::MaxOfLanes(kWords, seen));
  for (; at < bytes; ++at) result |= static_cast<uint32_t>(data[at]);
  asm volatile("" : : "r"(result));  // Without a use, the compiler would drop the loads.
}

/// Whole lines go around the cache, so that they are not read before they are overwritten.
void copy_pass(std::byte* to, const std::byte* from, int64_t bytes) {
  int64_t at = std::min(bytes, static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % kCacheLine));
  std::memmove(to, from, at);
  for (; at + kCacheLine <= bytes; at += kCacheLine) {
    prefetch(reinterpret_cast<uintptr_t>(from) + at + kReadAhead);
    for (int64_t i = at; i < at + kCacheLine; i += kVectorBytes) {
      hn::Stream(load_words(from + i), kWords, reinterpret_cast<uint32_t*>(to + i));
    }
  }
  std::memmove(to + at, from + at, bytes - at);
  hwy::FlushStream();
}

}  // namespace rollmark::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
