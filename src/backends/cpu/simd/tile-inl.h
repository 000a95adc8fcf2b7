// Moves rows of any type, stride and alignment to and from aligned floats, so that the kernels see
// one layout. Included by kernels.cpp once for each target.

HWY_BEFORE_NAMESPACE();
namespace rollmark::cpu::HWY_NAMESPACE {

/// Vectors in flight at once, to hide the latency of running sums.
constexpr int kUnroll = 4;
constexpr int64_t kBlock = kUnroll * kLanes;
static_assert(kBlock <= kMaxBlock);
/// Fits the first-level cache, and keeps each float sum to 64 terms.
constexpr int64_t kTile = 64 * kBlock;
constexpr int64_t kCacheLine = 64;
/// Bytes from a load to its prefetch: enough to cover the latency of memory.
constexpr int64_t kReadAhead = 8192;

#define ROLLMARK_UNROLLED _Pragma("GCC unroll 4")

constexpr hn::Rebind<uint16_t, hn::ScalableTag<float>> kHalfWords;

struct Float32 {
  using Bits = float;
  static constexpr Bits kMinusInfinity = -kInfinity;

  static HWY_INLINE Floats load(const Bits* from) { return hn::LoadU(kFloats, from); }
  static HWY_INLINE void store(Floats v, Bits* to) { hn::StoreU(v, kFloats, to); }
};

struct BFloat16 {
  using Bits = uint16_t;
  static constexpr Bits kMinusInfinity = 0xFF80;

  static HWY_INLINE Floats load(const Bits* from) {
    const Words bits = hn::PromoteTo(kWords, hn::LoadU(kHalfWords, from));
    return hn::BitCast(kFloats, hn::ShiftLeft<16>(bits));
  }

  /// To nearest even, where Highway's own conversion may truncate.
  static HWY_INLINE void store(Floats v, Bits* to) {
    const Words bits = hn::BitCast(kWords, hn::IfThenElse(hn::IsNaN(v), splat(kNaN), v));
    const Words odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(kWords, 1));
    const Words rounded = hn::ShiftRight<16>(hn::Add(hn::Add(bits, hn::Set(kWords, 0x7FFF)), odd));
    hn::StoreU(hn::DemoteTo(kHalfWords, hn::BitCast(kInts, rounded)), kHalfWords, to);
  }
};

struct Float16 {
  using Bits = uint16_t;
  static constexpr Bits kMinusInfinity = 0xFC00;

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  static constexpr hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> kHalves{};

  static HWY_INLINE Floats load(const Bits* from) {
    return hn::PromoteTo(kFloats, hn::BitCast(kHalves, hn::LoadU(kHalfWords, from)));
  }

  static HWY_INLINE void store(Floats v, Bits* to) {
    hn::StoreU(hn::BitCast(kHalfWords, hn::DemoteTo(kHalves, v)), kHalfWords, to);
  }
#else
  // Highway's emulation truncates, and knows neither infinity nor NaN.
  static HWY_INLINE Floats load(const Bits* from) {
    std::array<float, kLanes> lanes{};
    std::transform(from, from + kLanes, lanes.begin(), float16_to_float);
    return hn::LoadU(kFloats, lanes.data());
  }

  static HWY_INLINE void store(Floats v, Bits* to) {
    std::array<float, kLanes> lanes{};
    hn::StoreU(v, kFloats, lanes.data());
    std::ranges::transform(lanes, to, nearest);
  }

  static Bits nearest(float value) {
    const float magnitude = std::abs(value);
    const auto bits = bit_copy<uint32_t>(magnitude);
    const uint32_t sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return 0x7E00;
    if (magnitude >= 65520) return sign | 0x7C00;
    // A float from 0.5 on has the spacing of float16's subnormals, so the addition rounds.
    if (magnitude < 0x1p-14F) return sign | (bit_copy<uint32_t>(magnitude + 0.5F) & 0x7FF);
    return sign | ((bits - (112U << 23) + 0xFFF + (bits >> 13 & 1)) >> 13);
  }
#endif
};

template <class Function>
HWY_INLINE auto with_format(DType dtype, const Function& function) {
  if (dtype == DType::kBFloat16) return function(BFloat16{});
  return dtype == DType::kFloat16 ? function(Float16{}) : function(Float32{});
}

/// The columns of a row that whole blocks can reach in place. The others go through a buffer.
HWY_INLINE int64_t direct_columns(const Row& row) {
  return row.stride == 1 ? row.columns / kBlock * kBlock : 0;
}

template <class Format>
HWY_INLINE Floats widen_block(const typename Format::Bits* from, float* to) {
  Floats v[kUnroll];
  ROLLMARK_UNROLLED
  for (int i = 0; i < kUnroll; ++i) {
    v[i] = Format::load(from + i * kLanes);
    hn::Store(v[i], kFloats, to + i * kLanes);
  }
  return hn::Max(hn::Max(v[0], v[1]), hn::Max(v[2], v[3]));
}

/// Up to kTile columns as floats, padded with -inf to whole blocks.
struct Tile {
  HWY_ALIGN_MAX float values[kTile];
  int64_t columns;
  Floats max;  ///< Lane by lane. It may or may not show a NaN.

  HWY_INLINE Floats operator[](int64_t column) const { return hn::Load(kFloats, values + column); }
  HWY_INLINE void set(int64_t column, Floats v) { hn::Store(v, kFloats, values + column); }

  HWY_NOINLINE void load(const Row& row) {
    columns = row.columns;
    with_format(row.dtype, [this, row]<class Format>(Format) HWY_ATTR {
      const auto* from = static_cast<const typename Format::Bits*>(row.data);
      Floats peak = splat(-kInfinity);
      int64_t at = 0;
      for (const int64_t end = direct_columns(row); at < end; at += kBlock) {
        peak = hn::Max(peak, widen_block<Format>(from + at, values + at));
      }
      for (; at < row.columns; at += kBlock) {
        typename Format::Bits block[kBlock];
        const int64_t count = std::min(kBlock, row.columns - at);
        std::fill_n(block, kBlock, Format::kMinusInfinity);
        for (int64_t i = 0; i < count; ++i) block[i] = from[(at + i) * row.stride];
        peak = hn::Max(peak, widen_block<Format>(block, values + at));
      }
      max = peak;
    });
  }
};

template <class Format>
HWY_INLINE void narrow_block(const float* from, typename Format::Bits* to) {
  ROLLMARK_UNROLLED
  for (int64_t at = 0; at < kBlock; at += kLanes) Format::store(Float32::load(from + at), to + at);
}

HWY_NOINLINE void store(const float* values, const Row& out) {
  with_format(out.dtype, [values, out]<class Format>(Format) HWY_ATTR {
    auto* to = static_cast<typename Format::Bits*>(out.data);
    int64_t at = 0;
    for (const int64_t end = direct_columns(out); at < end; at += kBlock) {
      narrow_block<Format>(values + at, to + at);
    }
    for (; at < out.columns; at += kBlock) {
      float padded[kBlock] = {};
      typename Format::Bits block[kBlock];
      const int64_t count = std::min(kBlock, out.columns - at);
      std::copy_n(values + at, count, padded);
      narrow_block<Format>(padded, block);
      for (int64_t i = 0; i < count; ++i) to[(at + i) * out.stride] = block[i];
    }
  });
}

void convert(const Row& from, const Row& to) {
  Tile tile;
  for (int64_t begin = 0; begin < from.columns; begin += kTile) {
    tile.load(from.part(begin, kTile));
    store(tile.values, to.part(begin, kTile));
  }
}

/// Takes a number, since the address may lie past the end of a buffer: a prefetch never faults.
HWY_INLINE void prefetch(uintptr_t address) {
  hwy::Prefetch(reinterpret_cast<const char*>(address));  // NOLINT(performance-no-int-to-ptr)
}

/// Asks for memory beyond the next tile, a block at a time, so that it arrives during the
/// arithmetic. After a row's last tile that is usually the next row.
class Lookahead {
 public:
  HWY_INLINE explicit Lookahead(const Row& tile)
      : next_(reinterpret_cast<uintptr_t>(tile.data) + kTile * tile.element_bytes() + kReadAhead),
        step_(tile.stride == 1 ? kBlock * tile.element_bytes() : 0) {}

  HWY_INLINE void advance() {
    for (int64_t at = 0; at < step_; at += kCacheLine) prefetch(next_ + at);
    next_ += step_;
  }

 private:
  uintptr_t next_;
  int64_t step_;
};

}  // namespace rollmark::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
