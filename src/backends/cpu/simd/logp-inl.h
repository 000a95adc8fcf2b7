// A row's summary and its gradient. Included by kernels.cpp once for each target.

HWY_BEFORE_NAMESPACE();
namespace rollmark::cpu::HWY_NAMESPACE {

float capped(float logit, float softcap) {
  return softcap > 0 ? hn::GetLane(soft_cap(splat(logit), softcap).value) : logit;
}

/// The cap would lift the padding from -inf to -softcap, so it is left out.
void cap_tile(Tile& tile, float softcap) {
  Floats peak = splat(-kInfinity);
  for (int64_t at = 0; at < tile.columns; at += kLanes) {
    const auto counts = hn::FirstN(kFloats, std::min(kLanes, tile.columns - at));
    const Floats v = hn::IfThenElse(counts, soft_cap(tile[at], softcap).value, splat(-kInfinity));
    tile.set(at, v);
    peak = hn::Max(peak, v);
  }
  tile.max = peak;
}

HWY_INLINE void add_peaks(Floats max, Peaks& peaks) {
  float* slot = peaks.values.data() + peaks.next;
  if (peaks.next < peaks.count) max = hn::Max(max, hn::LoadU(kFloats, slot));
  hn::StoreU(max, kFloats, slot);
  const int end = peaks.next + static_cast<int>(kLanes);
  peaks.count = std::max(peaks.count, end);
  peaks.next = end % Peaks::kCapacity;
}

/// A sum for each of the vectors in flight.
struct Sums {
  Floats part[kUnroll];

  HWY_INLINE Sums() : part{splat(0), splat(0), splat(0), splat(0)} {}
  HWY_INLINE void add_product(int i, Floats a, Floats b) { part[i] = hn::MulAdd(a, b, part[i]); }
  HWY_INLINE double value() const {
    return total(hn::Add(hn::Add(part[0], part[1]), hn::Add(part[2], part[3])));
  }
};

/// Adds the tile to `partial`, and calls `after_block(column)` as it is done with each block.
template <bool kWithEntropy, class Function>
HWY_INLINE void add_tile(const Tile& tile, Scaling scaling, Partial& partial,
                         const Function& after_block) {
  const Weigher weight_of(partial.max, scaling);
  Sums sum;
  Sums weighted;
  for (int64_t at = 0, end = tile.columns; at < end; at += kBlock) {
    ROLLMARK_UNROLLED
    for (int i = 0; i < kUnroll; ++i) {
      const auto [d, exp] = weight_of(tile[at + i * kLanes]);
      sum.add_product(i, exp.coarse, exp.fine);
      if constexpr (kWithEntropy) weighted.add_product(i, hn::Mul(exp.coarse, d), exp.fine);
    }
    after_block(at);
  }
  partial.sum += sum.value();
  if constexpr (kWithEntropy) partial.weighted += weighted.value();
}

/// Adds the tile and refills it with a whole dense one in the same loop, so that memory never rests
/// during the arithmetic, and the loads fill the gaps that its latency leaves.
template <bool kWithEntropy>
void add_and_refill(Tile& tile, Scaling scaling, Partial& partial, const Row& next) {
  with_format(next.dtype, [&]<class Format>(Format) HWY_ATTR {
    const auto* from = static_cast<const typename Format::Bits*>(next.data);
    float* to = tile.values;
    Floats peak = splat(-kInfinity);
    add_tile<kWithEntropy>(tile, scaling, partial, [&](int64_t at) HWY_ATTR {
      ROLLMARK_UNROLLED
      for (size_t line = 0; line < kBlock * sizeof(*from); line += kCacheLine) {
        prefetch(reinterpret_cast<uintptr_t>(from + at) + kReadAhead + line);
      }
      peak = hn::Max(peak, widen_block<Format>(from + at, to + at));
    });
    tile.max = peak;
  });
}

template <bool kWithEntropy>
Partial summarize_tiles(const Row& logits, Scaling scaling, Peaks* peaks) {
  Partial partial;
  Tile tile;
  bool loaded = false;
  for (int64_t begin = 0; begin < logits.columns; begin += kTile) {
    const Row part = logits.part(begin, kTile);
    if (!loaded) tile.load(part);
    if (peaks != nullptr) add_peaks(tile.max, *peaks);
    if (scaling.softcap > 0) cap_tile(tile, scaling.softcap);
    if (!hn::AllTrue(kFloats, hn::Le(tile.max, splat(partial.max)))) {
      partial.raise_max(largest(tile.max), scaling.inverse_temperature);
    }
    loaded = logits.stride == 1 && begin + 2 * kTile <= logits.columns;
    if (loaded) {
      add_and_refill<kWithEntropy>(tile, scaling, partial, logits.part(begin + kTile, kTile));
    } else {
      Lookahead lookahead(part);
      add_tile<kWithEntropy>(tile, scaling, partial,
                             [&](int64_t) HWY_ATTR { lookahead.advance(); });
    }
  }
  return partial;
}

Partial summarize(const Row& logits, Scaling scaling, bool with_entropy, Peaks* peaks) {
  return with_entropy ? summarize_tiles<true>(logits, scaling, peaks)
                      : summarize_tiles<false>(logits, scaling, peaks);
}

/// Replaces the tile's logits by their gradients, leaving out the term of the id's column.
template <bool kCapped>
HWY_INLINE void differentiate(Tile& tile, Scaling scaling, const LogpBackwardArgs::Terms& terms,
                              Lookahead reads, Lookahead writes) {
  const Weigher weight_of(terms.max, scaling);
  const Floats constant = splat(terms.constant);
  const Floats slope = splat(terms.slope);
  for (int64_t at = 0, end = tile.columns; at < end; at += kBlock) {
    reads.advance();
    writes.advance();
    ROLLMARK_UNROLLED
    for (int i = 0; i < kUnroll; ++i) {
      const Floats logit = tile[at + i * kLanes];
      const Capped cap = kCapped ? soft_cap(logit, scaling.softcap) : Capped{logit, splat(1)};
      const auto [d, exp] = weight_of(cap.value);
      const Floats grad = hn::Mul(hn::Mul(exp.coarse, hn::MulAdd(slope, d, constant)), exp.fine);
      tile.set(at + i * kLanes, kCapped ? hn::Mul(grad, cap.derivative) : grad);
    }
  }
}

void gradient(const Row& logits, Scaling scaling, const LogpBackwardArgs::Terms& terms,
              int64_t column, const Row& out) {
  Tile tile;
  for (int64_t begin = 0; begin < logits.columns; begin += kTile) {
    const Row from = logits.part(begin, kTile);
    const Row to = out.part(begin, kTile);
    const bool has_id = column >= begin && column < begin + from.columns;
    float selected = terms.selected;
    tile.load(from);
    if (scaling.softcap > 0) {
      if (has_id) {
        selected *= hn::GetLane(soft_cap(splat(logits[column]), scaling.softcap).derivative);
      }
      differentiate<true>(tile, scaling, terms, Lookahead(from), Lookahead(to));
    } else {
      differentiate<false>(tile, scaling, terms, Lookahead(from), Lookahead(to));
    }
    if (has_id) tile.values[column - begin] += selected;
    store(tile.values, to);
  }
}

}  // namespace rollmark::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
