// A row's statistics. Included by kernels.cpp once for each target.

HWY_BEFORE_NAMESPACE();
namespace rollmark::cpu::HWY_NAMESPACE {

/// Of the `count` logits in `values`, which has room for whole blocks and is overwritten. It looks
/// for its top column only if that beats `to_beat`.
HWY_INLINE RowStatistics tile_statistics(float* values, int64_t count, Scaling scaling, float share,
                                         float to_beat) {
  const int64_t padded = round_up(count, kBlock);
  std::fill(values + count, values + padded, -kInfinity);
  const Tile<Float32> tile(Row::of(values, padded));
  RowStatistics part;
  if (const float top = largest(peaks_of(tile)); top > to_beat) {
    part.top_logit = top;
    part.top_column = static_cast<int>(std::find(values, values + count, top) - values);
  }
  if (scaling.softcap > 0) {
    cap_tile(tile, scaling.softcap, values);
    std::fill(values + count, values + padded, -kInfinity);
  }
  part.max = largest(peaks_of(tile));

  const Weigher weight_of(part.max, scaling);
  Sums sum;
  Sums squares;
  Sums mean;
  for (int64_t block = 0; block < padded; block += kBlock) {
    ROLLMARK_UNROLLED
    for (int i = 0; i < kUnroll; ++i) {
      const int64_t at = block + i * kLanes;
      const Floats logit = Float32::load(values + at);
      const Floats weight = weight_of(logit).exp.value();
      const auto inside = hn::FirstN(kFloats, std::clamp<int64_t>(count - at, 0, kLanes));
      sum.add_product(i, weight, splat(1));
      squares.add_product(i, weight, weight);
      mean.add_product(i, hn::IfThenElseZero(inside, logit), splat(share));
    }
  }
  part.sum = static_cast<float>(sum.value());
  part.squares = static_cast<float>(squares.value());
  part.mean = static_cast<float>(mean.value());
  return part;
}

RowStatistics statistics(const Row& logits, Scaling scaling, float share) {
  RowStatistics all;
  HWY_ALIGN_MAX float values[kTile];
  for (int64_t begin = 0; begin < logits.columns; begin += kTile) {
    const Row tile = logits.part(begin, kTile);
    convert(tile, Row::of(values, tile.columns));
    RowStatistics part = tile_statistics(values, tile.columns, scaling, share, all.top_logit);
    if (part.top_column >= 0) part.top_column += static_cast<int>(begin);
    all.add(part, scaling.inverse_temperature);
  }
  return all;
}

}  // namespace rollmark::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
