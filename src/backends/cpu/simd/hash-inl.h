// A row's hash. Included by kernels.cpp once for each target.

HWY_BEFORE_NAMESPACE();
namespace rollmark::cpu::HWY_NAMESPACE {

uint32_t hash(const Row& logits) {
  uint32_t sums[kBlock] = {};
  read_tiles(logits, [&]<class Format>(const Tile<Format>& tile, int64_t begin) HWY_ATTR {
    for (int64_t at = 0; at < tile.columns(); at += kBlock) {
      tile.prefetch_beyond(at);
      float values[kBlock];
      ROLLMARK_UNROLLED
      for (int64_t i = 0; i < kBlock; i += kLanes) {
        Float32::store(Format::load(tile.data() + at + i), values + i);
      }
      // Every back end shares hash_term, so this loop is left for the compiler to vectorise.
      const auto first = static_cast<uint32_t>(begin + at);
      for (uint32_t i = 0; i < kBlock; ++i) sums[i] += hash_term(values[i], first + i);
    }
  });
  return std::accumulate(sums, sums + kBlock, 0U);
}

}  // namespace rollmark::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
