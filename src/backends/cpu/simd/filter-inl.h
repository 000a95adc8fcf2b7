// The sampler's passes over the logits that a threshold keeps. Included by kernels.cpp once for
// each target.

HWY_BEFORE_NAMESPACE();
namespace rollmark::cpu::HWY_NAMESPACE {

/// Weighs raw logits, and gives 0 to those below a floor.
class KeptWeigher {
 public:
  HWY_INLINE KeptWeigher(Scaling scaling, float max, float floor)
      : weight_of_(max, scaling), max_(splat(max)), floor_(splat(floor)), cap_(scaling.softcap) {}

  HWY_INLINE Power operator()(Floats logit) const {
    // Rounding can lift a smaller logit's capped value just above that of the largest.
    const Floats value = cap_ > 0 ? hn::Min(soft_cap(logit, cap_).value, max_) : logit;
    const Power weight = weight_of_(value).exp;
    return {hn::IfThenElseZero(hn::Ge(logit, floor_), weight.coarse), weight.fine};
  }

 private:
  Weigher weight_of_;
  Floats max_;
  Floats floor_;
  float cap_;
};

double mass(const Row& logits, Scaling scaling, float max, float floor) {
  double sum = 0;
  Tile tile;
  for (int64_t begin = 0; begin < logits.columns; begin += kTile) {
    tile.load(logits.part(begin, kTile));
    if (hn::AllTrue(kFloats, hn::Lt(tile.max, splat(floor)))) continue;
    const KeptWeigher weight_of(scaling, max, floor);
    Sums sums;
    for (int64_t at = 0; at < tile.columns; at += kBlock) {
      ROLLMARK_UNROLLED
      for (int i = 0; i < kUnroll; ++i) {
        const Power weight = weight_of(tile[at + i * kLanes]);
        sums.add_product(i, weight.coarse, weight.fine);
      }
    }
    sum += sums.value();
  }
  return sum;
}

void weigh(const Row& logits, Scaling scaling, float max, float floor, float* weights) {
  Tile tile;
  for (int64_t begin = 0; begin < logits.columns; begin += kTile) {
    tile.load(logits.part(begin, kTile));
    const KeptWeigher weight_of(scaling, max, floor);
    for (int64_t at = 0, end = tile.columns; at < end; at += kLanes) {
      hn::StoreU(weight_of(tile[at]).value(), kFloats, weights + begin + at);
    }
  }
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

int64_t collect(const Row& logits, float low, float high, float* values, int32_t* columns) {
  int64_t count = 0;
  Tile tile;
  for (int64_t begin = 0; begin < logits.columns; begin += kTile) {
    tile.load(logits.part(begin, kTile));
    if (hn::AllTrue(kFloats, hn::Lt(tile.max, splat(low)))) continue;
    const auto wanted = [&](int64_t at) HWY_ATTR {
      return hn::And(hn::Ge(tile[at], splat(low)), hn::Le(tile[at], splat(high)));
    };
    for (int64_t block = 0, end = tile.columns; block < end; block += kBlock) {
      const auto first_half = hn::Or(wanted(block), wanted(block + kLanes));
      const auto second_half = hn::Or(wanted(block + 2 * kLanes), wanted(block + 3 * kLanes));
      if (hn::AllFalse(kFloats, hn::Or(first_half, second_half))) continue;
      ROLLMARK_UNROLLED
      for (int i = 0; i < kUnroll; ++i) {
        const int64_t at = block + i * kLanes;
        const auto mask = wanted(at);
        hn::StoreU(compress(tile[at], mask), kFloats, values + count);
        if (columns != nullptr) {
          const auto first = hn::Set(kInts, static_cast<int32_t>(begin + at));
          const auto ids = hn::Add(first, hn::Iota(kInts, 0));
          hn::StoreU(compress(ids, hn::RebindMask(kInts, mask)), kInts, columns + count);
        }
        count += static_cast<int64_t>(hn::CountTrue(kFloats, mask));
      }
    }
  }
  return count;
}

}  // namespace rollmark::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
