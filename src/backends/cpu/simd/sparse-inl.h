// Products with single rows of the weight. Included by kernels.cpp once for each target.

HWY_BEFORE_NAMESPACE();
namespace rollmark::cpu::HWY_NAMESPACE {

float dot(const Row& row, const float* values) {
  Sums sums;
  read_tiles<true>(row, [&]<class Format>(const Tile<Format>& tile, int64_t begin) HWY_ATTR {
    for (int64_t block = 0; block < tile.columns(); block += kBlock) {
      ROLLMARK_UNROLLED
      for (int i = 0; i < kUnroll; ++i) {
        const int64_t at = block + i * kLanes;
        sums.add_product(i, Format::load(tile.data() + at), Float32::load(values + begin + at));
      }
    }
  });
  return static_cast<float>(sums.value());
}

void add_scaled(const Row& row, float factor, float* sums) {
  read_tiles<true>(row, [&]<class Format>(const Tile<Format>& tile, int64_t begin) HWY_ATTR {
    for (int64_t at = 0; at < tile.columns(); at += kLanes) {
      float* sum = sums + begin + at;
      Float32::store(hn::MulAdd(Format::load(tile.data() + at), splat(factor), Float32::load(sum)),
                     sum);
    }
  });
}

}  // namespace rollmark::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
