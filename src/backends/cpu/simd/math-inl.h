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
HWY_INLINE float largest(Floats v) { return hn::GetLane(hn::MaxOfLanes(kFloats, v)); }
HWY_INLINE float total(Floats v) { return hn::GetLane(hn::SumOfLanes(kFloats, v)); }

/// Coefficients run from the highest power down.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float highest, Rest... rest) {
  Floats value = splat(highest);
  ((value = hn::MulAdd(value, x, splat(rest))), ...);
  return value;
}

/// Raises an exponent to -127, where `exp2_of` gives exactly 0. NaN stays NaN.
HWY_INLINE Floats bounded(Floats exponent) {
  const Floats lowest = splat(-127);
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return hn::Max(lowest, exponent);  // Here a NaN gives the second operand.
#else
  return hn::IfThenElse(hn::Lt(exponent, lowest), lowest, exponent);
#endif
}

/// A power of two as two factors, so that a sum can take it in one fused step.
struct Power {
  Floats whole;
  Floats fraction;

  HWY_INLINE Floats value() const { return hn::Mul(whole, fraction); }
};

/// 2^x within 2e-7, for a bounded x that is at most 0. Unlike Highway's Exp, it keeps a NaN.
HWY_INLINE Power exp2_of(Floats x) {
  // Adding this rounds x to an integer, and leaves its biased exponent in the lowest bits.
  const Floats magic = splat(0x1.8p23F + 127);
  const Floats rounded = hn::Add(x, magic);
  const Floats rest = hn::Sub(x, hn::Sub(rounded, magic));
  return {hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kWords, rounded))),
          polynomial(rest, 0.00132647494F, 0.00967152044F, 0.0555073358F, 0.240222424F,
                     0.693147004F, 1.0F)};
}

/// softcap * tanh(logit / softcap) to about one unit in the last place, and its derivative.
struct Capped {
  Floats value;
  Floats derivative;
};

HWY_INLINE Capped soft_cap(Floats logit, float softcap) {
  const Floats y = hn::Mul(logit, splat(1 / softcap));
  const Floats e = exp2_of(bounded(hn::Mul(hn::Abs(y), splat(-2 * kLog2E)))).value();
  const Floats gap = hn::Div(hn::Add(e, e), hn::Add(splat(1), e));  // 1 - tanh |y|
  const Floats far = hn::CopySignToAbs(hn::NegMulAdd(gap, splat(softcap), splat(softcap)), y);

  // Near zero that difference cancels, and a series takes over.
  const Floats square = hn::Mul(y, y);
  const Floats series = polynomial(square, -0.000358443824F, 0.00230133836F, -0.00794607401F,
                                   0.0214866381F, -0.0538797975F, 0.133323446F, -0.333332956F);
  const Floats near = hn::MulAdd(hn::Mul(logit, square), series, logit);
  return {hn::IfThenElse(hn::Lt(square, splat(1)), near, far),
          hn::Mul(gap, hn::Sub(splat(2), gap))};
}

/// Turns capped logits into d / ln 2. The max is subtracted first, so huge logits lose nothing.
class Exponent {
 public:
  /// A max of -inf would turn logits of -inf into NaN, when they should weigh 0.
  HWY_INLINE Exponent(float max, Scaling scaling)
      : max_(splat(std::max(max, -kLargestFloat))),
        scale_(splat(scaling.inverse_temperature * kLog2E)) {}

  HWY_INLINE Floats operator()(Floats capped) const {
    return bounded(hn::Mul(hn::Sub(capped, max_), scale_));
  }

 private:
  Floats max_;
  Floats scale_;
};

}  // namespace rollmark::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
