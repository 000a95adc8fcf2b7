// The sampler's passes over the logits that a threshold keeps. Included by kernels.cpp once for
// each target.

HWY_BEFORE_NAMESPACE();
namespace rollmark::cpu::HWY_NAMESPACE {

/// Weighs raw logits, and gives 0 to those below a threshold.
class KeptWeigher {
 public:
  HWY_INLINE KeptWeigher(Scaling scaling, float max, float threshold)
      : weight_of_(max, scaling),
        max_(splat(max)),
        threshold_(splat(threshold)),
        cap_(scaling.softcap) {}

  HWY_INLINE Power operator()(Floats logit) const {
    // Rounding can lift a smaller logit's capped value just above that of the largest.
    const Floats value = cap_ > 0 ? hn::Min(soft_cap(logit, cap_).value, max_) : logit;
    const Power weight = weight_of_(value).exp;
    return {hn::IfThenElseZero(hn::Ge(logit, threshold_), weight.coarse), weight.fine};
  }

 private:
  Weigher weight_of_;
  Floats max_;
  Floats threshold_;
  float cap_;
};

double mass(const Row& logits, Scaling scaling, float max, float threshold) {
  double sum = 0;
  read_tiles(logits, [&](const auto& tile, int64_t /*begin*/) HWY_ATTR {
    const KeptWeigher weight_of(scaling, max, threshold);
    Sums sums;
    for (int64_t at = 0; at < tile.columns(); at += kBlock) {
      const Block block(tile, at);
      ROLLMARK_UNROLLED
      for (int i = 0; i < kUnroll; ++i) {
        const Power weight = weight_of(block.part[i]);
        sums.add_product(i, weight.coarse, weight.fine);
      }
    }
    sum += sums.value();
  });
  return sum;
}

void weigh(const Row& logits, Scaling scaling, float max, float threshold, float* weights) {
  read_tiles(logits, [&]<class Format>(const Tile<Format>& tile, int64_t begin) HWY_ATTR {
    const KeptWeigher weight_of(scaling, max, threshold);
    for (int64_t at = 0, end = tile.columns(); at < end; at += kLanes) {
      Float32::store(weight_of(Format::load(tile.data() + at)).value(), weights + begin + at);
    }
  });
}

#if HWY_TARGET == HWY_AVX2
/// Moves the chosen lanes to the front. Highway 1.0 copies its own table to the stack at each call.
template <class Vector, class Mask>
HWY_INLINE Vector compress(Vector v, Mask chosen) {
  static constexpr auto kOrders = [] {
    std::array<std::array<uint8_t, kLanes>, 1 << kLanes> orders{};
    for (size_t bits = 0; bits < orders.size(); ++bits) {
      for (uint8_t lane = 0, count = 0; lane < kLanes; ++lane) {
        if ((bits >> lane & 1) != 0) orders[bits][count++] = lane;
      }
    }
    return orders;
  }();
  uint8_t bits[8] = {};
  hn::StoreMaskBits(hn::DFromV<Vector>(), chosen, bits);
  const auto order =
      hn::LoadU(hn::Rebind<uint8_t, hn::ScalableTag<int32_t>>(), kOrders[bits[0]].data());
  return hn::TableLookupLanes(
      v, hn::IndicesFromVec(hn::DFromV<Vector>(), hn::PromoteTo(kInts, order)));
}
#else
/// Moves the chosen lanes to the front. Compressing straight to memory is slow on some processors.
template <class Vector, class Mask>
HWY_INLINE Vector compress(Vector v, Mask chosen) {
  return hn::Compress(v, chosen);
}
#endif

template <bool kInOrder>
int64_t collect_tiles(const Row& logits, float low, float high, float* values, int32_t* columns) {
  int64_t total_count = 0;
  read_tiles(
      logits, [&]<class Format>(const Tile<Format>& tile, [[maybe_unused]] int64_t begin) HWY_ATTR {
        const Floats lowest = splat(low);
        const Floats highest = splat(high);
        int64_t count = total_count;
        for (int64_t at = 0, end = tile.columns(); at < end; at += kBlock) {
          const Block block(tile, at);
          if (hn::AllFalse(kFloats, hn::Ge(block.max(), lowest))) continue;
          ROLLMARK_UNROLLED
          for (int i = 0; i < kUnroll; ++i) {
            const int64_t first = at + i * kLanes;
            const Floats logit = kInOrder ? Format::load(tile.data() + first) : block.part[i];
            const auto wanted = hn::And(hn::Ge(logit, lowest), hn::Le(logit, highest));
            Float32::store(compress(logit, wanted), values + count);
            if constexpr (kInOrder) {
              const auto ids =
                  hn::Add(hn::Set(kInts, static_cast<int32_t>(begin + first)), hn::Iota(kInts, 0));
              hn::StoreU(compress(ids, hn::RebindMask(kInts, wanted)), kInts, columns + count);
            }
            count += static_cast<int64_t>(hn::CountTrue(kFloats, wanted));
          }
        }
        total_count = count;
      });
  return total_count;
}

int64_t collect(const Row& logits, float low, float high, float* values, int32_t* columns) {
  return (columns != nullptr ? collect_tiles<true> : collect_tiles<false>)(logits, low, high,
                                                                           values, columns);
}

}  // namespace rollmark::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
