// Vector types, exp and tanh. Included by kernels.cpp once for each target.

HWY_BEFORE_NAMESPACE();
namespace rollmark::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<int32_t> kInts;
constexpr hn::ScalableTag<uint32_t> kWords;
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Words = hn::Vec<hn::ScalableTag<uint32_t>>;

constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(kFloats));

HWY_INLINE Floats splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE float total(Floats v) { return hn::GetLane(hn::SumOfLanes(kFloats, v)); }

HWY_INLINE float largest(Floats v) {
#if HWY_TARGET == HWY_EMU128
  // Highway's emulation would give the lowest finite float.
  if (hn::AllFalse(kFloats, hn::Gt(v, splat(-kInfinity)))) return -kInfinity;
#endif
  return hn::GetLane(hn::MaxOfLanes(kFloats, v));
}

/// Coefficients run from the highest power down.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float highest, Rest... rest) {
  Floats value = splat(highest);
  ((value = hn::MulAdd(value, x, splat(rest))), ...);
  return value;
}

/// A power of two as two factors, so that a sum can take it in one fused step.
struct Power {
  Floats coarse;
  Floats fine;

  HWY_INLINE Floats value() const { return hn::Mul(coarse, fine); }
};

/// 2^(x * scale) up to 2^100, within 5e-7, or within 2e-7 if `kPrecise` (without FMA, the
/// product's rounding comes on top). It is exactly 1 at 0 and exactly 0 at -inf, and unlike
/// Highway's Exp it keeps a NaN.
template <bool kPrecise = false>
class Exp2 {
 public:
  /// A still smaller scale would put the bound at -inf.
  HWY_INLINE explicit Exp2(float scale)
      : scale_(splat(std::max(scale, 0x1p-120F))), lowest_(hn::Div(splat(-127), scale_)) {}

  /// Raises x to where the power becomes 0, so that their product is 0 and not NaN.
  HWY_INLINE Floats bounded(Floats x) const {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    return hn::Max(lowest_, x);  // Here a NaN gives the second operand.
#else
    return hn::IfThenElse(hn::Lt(x, lowest_), lowest_, x);
#endif
  }

  /// `x` is bounded.
  HWY_INLINE Power operator()(Floats x) const {
    // Adding this rounds to a whole step, and leaves the biased number of steps in the lowest bits.
    const Floats magic = splat(0x1.8p23F / kSteps + 127);
    const Floats rounded = hn::MulAdd(x, scale_, magic);
    const Floats rest = hn::MulAdd(x, scale_, hn::Sub(magic, rounded));
    return {hn::BitCast(kFloats, coarse_bits(hn::BitCast(kWords, rounded))), fine(rest)};
  }

 private:
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  // A table that fits one register shortens the polynomial, whose latency sets the pace.
  static constexpr int kSteps = kLanes;
  static constexpr int kShift = 23 - std::countr_zero(unsigned{kSteps});
  /// How far the mantissa of 2^(i / kSteps) lies from i / kSteps, which the shift puts there.
  static constexpr auto kCorrections = [] {
    std::array<int32_t, kSteps> table{};
    double power = 1;
    for (int i = 0; i < kSteps; ++i) {
      table[i] = std::bit_cast<int32_t>(static_cast<float>(power)) - (127 << 23) - (i << kShift);
      for (int step = 0; step < 16 / kSteps; ++step) power *= 1.0442737824274138;  // 2^(1 / 16)
    }
    return table;
  }();

  static HWY_INLINE Words coarse_bits(Words steps) {
    // The permutation reads only the lowest bits of an index.
    const decltype(hn::SetTableIndices(kInts, kCorrections.data())) indices{steps.raw};
    const auto correction = hn::TableLookupLanes(hn::LoadU(kInts, kCorrections.data()), indices);
    return hn::Add(hn::ShiftLeft<kShift>(steps), hn::BitCast(kWords, correction));
  }

  static HWY_INLINE Floats fine(Floats rest) {
    if (kSteps == 16 && !kPrecise) return polynomial(rest, 0.240226507F, 0.693187833F, 1.0F);
    return polynomial(rest, 0.0555041087F, 0.240257621F, kLn2, 1.0F);
  }
#else
  static constexpr int kSteps = 1;

  static HWY_INLINE Words coarse_bits(Words steps) { return hn::ShiftLeft<23>(steps); }

  static HWY_INLINE Floats fine(Floats rest) {
    return polynomial(rest, 0.00132647494F, 0.00967152044F, 0.0555073358F, 0.240222424F,
                      0.693147004F, 1.0F);
  }
#endif

  Floats scale_;
  Floats lowest_;
};

/// softcap * tanh(logit / softcap) to about one unit in the last place, and its derivative.
struct Capped {
  Floats value;
  Floats derivative;
};

HWY_INLINE Capped soft_cap(Floats logit, float softcap) {
  const Floats y = hn::Mul(logit, splat(1 / softcap));
  const Floats square = hn::Mul(y, y);
  const Floats series = polynomial(square, -0.000358443824F, 0.00230133836F, -0.00794607401F,
                                   0.0214866381F, -0.0538797975F, 0.133323446F, -0.333332956F);
  const Floats near = hn::MulAdd(hn::Mul(logit, square), series, logit);
  const Floats tanh = hn::Mul(near, splat(1 / softcap));
  const Floats near_derivative = hn::NegMulAdd(tanh, tanh, splat(1));
  const auto is_near = hn::Lt(square, splat(1));
  if (hn::AllTrue(kFloats, is_near)) return {near, near_derivative};

  // Few logits lie beyond the cap, where the series no longer holds.
  const Exp2<true> exp2(2 * kLog2E);
  const Floats e = exp2(exp2.bounded(hn::Neg(hn::Abs(y)))).value();
  const Floats gap = hn::Div(hn::Add(e, e), hn::Add(splat(1), e));  // 1 - tanh |y|
  const Floats far = hn::CopySignToAbs(hn::NegMulAdd(gap, splat(softcap), splat(softcap)), y);
  return {hn::IfThenElse(is_near, near, far),
          hn::IfThenElse(is_near, near_derivative, hn::Mul(gap, hn::Sub(splat(2), gap)))};
}

/// d = (capped logit - max) / temperature, kept finite, and exp(d).
struct Weight {
  Floats d;
  Power exp;
};

/// The max is subtracted before the scaling, so huge logits lose nothing.
class Weigher {
 public:
  /// A max of -inf would turn logits of -inf into NaN, when they should weigh 0.
  HWY_INLINE Weigher(float max, Scaling scaling)
      : max_(splat(std::max(max, -kLargestFloat))),
        inverse_temperature_(splat(scaling.inverse_temperature)),
        exp2_(scaling.inverse_temperature * kLog2E) {}

  HWY_INLINE Weight operator()(Floats capped) const {
    const Floats x = exp2_.bounded(hn::Sub(capped, max_));
    return {hn::Mul(x, inverse_temperature_), exp2_(x)};
  }

  static double unit() { return 1; }

 private:
  Floats max_;
  Floats inverse_temperature_;
  Exp2<> exp2_;
};

/// Saves that subtraction where the max is moderate. Every weight is then too large by the same
/// factor, which is the weight that this gives to the max.
class DirectWeigher {
 public:
  /// No sum can overflow, and whatever underflows is 2^-67 of the max's weight or less.
  static bool suits(float max, Scaling scaling) {
    const float exponent = max * scaling.inverse_temperature * kLog2E;
    return exponent > -60 && exponent < 100 && std::abs(max) < 0x1p100F;
  }

  HWY_INLINE DirectWeigher(float max, Scaling scaling)
      : max_(splat(max)),
        inverse_temperature_(splat(scaling.inverse_temperature)),
        exp2_(scaling.inverse_temperature * kLog2E) {}

  HWY_INLINE Weight operator()(Floats capped) const {
    const Floats x = exp2_.bounded(capped);
    return {hn::Mul(hn::Sub(x, max_), inverse_temperature_), exp2_(x)};
  }

  HWY_INLINE double unit() const { return hn::GetLane(exp2_(max_).value()); }

 private:
  Floats max_;
  Floats inverse_temperature_;
  Exp2<> exp2_;
};

}  // namespace rollmark::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
