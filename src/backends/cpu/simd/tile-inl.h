// Presents rows of any length and stride as dense blocks, so that the kernels see one layout.
// Included by kernels.cpp once for each target.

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

/// Takes a number, since the address may lie past the end of a buffer: a prefetch never faults.
HWY_INLINE void prefetch(uintptr_t address) {
  hwy::Prefetch(reinterpret_cast<const char*>(address));  // NOLINT(performance-no-int-to-ptr)
}

/// Up to kTile columns of a row as whole dense blocks: where they lie if possible, else in a
/// buffer.
template <class Format>
class Tile {
 public:
  using Bits = typename Format::Bits;

  HWY_INLINE explicit Tile(const Row& part)
      : part_(part), data_(part.stride == 1 && part.columns % kBlock == 0 ? source() : buffer_) {}
  Tile(const Tile&) = delete;
  Tile& operator=(const Tile&) = delete;

  HWY_INLINE Bits* data() const { return data_; }
  HWY_INLINE int64_t columns() const { return part_.columns; }

  /// Call before reading. Pads the last block.
  HWY_INLINE void fetch(Bits padding) {
    if (data_ != buffer_) return;
    copy(source(), part_.stride, buffer_, 1);
    std::fill(buffer_ + columns(), buffer_ + round_up(columns(), kBlock), padding);
  }

  /// Call after writing.
  HWY_INLINE void write_back() const {
    if (data_ == buffer_) copy(buffer_, 1, source(), part_.stride);
  }

  /// Asks for a block's worth of what follows this tile, so that it arrives during the arithmetic.
  /// After a row's last tile that is usually the next row.
  HWY_INLINE void prefetch_beyond(int64_t column) const {
    const uintptr_t ahead = reinterpret_cast<uintptr_t>(part_.data) + kReadAhead;
    ROLLMARK_UNROLLED
    for (size_t line = 0; line < kBlock * sizeof(Bits); line += kCacheLine) {
      prefetch(ahead + (kTile + column) * sizeof(Bits) + line);
    }
  }

 private:
  HWY_INLINE Bits* source() const { return static_cast<Bits*>(part_.data); }

  HWY_NOINLINE void copy(const Bits* from, int64_t from_stride, Bits* to, int64_t to_stride) const {
    if (from_stride == 1 && to_stride == 1) {
      std::copy_n(from, columns(), to);
    } else {
      for (int64_t i = 0; i < columns(); ++i) to[i * to_stride] = from[i * from_stride];
    }
  }

  HWY_ALIGN_MAX Bits buffer_[kTile];
  Row part_;
  Bits* data_;
};

/// Calls `function(tile, its first column)` along the row. The padding is -inf, or 0 if `kZeros`.
template <bool kZeros = false, class Function>
HWY_INLINE void read_tiles(const Row& row, const Function& function) {
  with_format(row.dtype, [&]<class Format>(Format) HWY_ATTR {
    for (int64_t begin = 0; begin < row.columns; begin += kTile) {
      Tile<Format> tile(row.part(begin, kTile));
      tile.fetch(kZeros ? 0 : Format::kMinusInfinity);
      function(tile, begin);
    }
  });
}

/// A block's vectors, with its columns in the order of a Pair.
struct Block {
  Floats part[kUnroll];

  template <class Format>
  HWY_INLINE Block(const Tile<Format>& tile, int64_t column) {
    const Pair low = Pair::load<Format>(tile.data() + column);
    const Pair high = Pair::load<Format>(tile.data() + column + 2 * kLanes);
    part[0] = low.first;
    part[1] = low.second;
    part[2] = high.first;
    part[3] = high.second;
  }

  template <class Format>
  HWY_INLINE void store(const Tile<Format>& tile, int64_t column) const {
    Pair{part[0], part[1]}.store<Format>(tile.data() + column);
    Pair{part[2], part[3]}.store<Format>(tile.data() + column + 2 * kLanes);
  }

  HWY_INLINE Floats max() const {
    return hn::Max(hn::Max(part[0], part[1]), hn::Max(part[2], part[3]));
  }
};

/// The largest values of kLanes disjoint groups that cover the tile. It may or may not show a NaN.
HWY_INLINE Floats peaks_of(const Tile<Float32>& tile) {
  Floats peaks = splat(-kInfinity);
  for (int64_t at = 0; at < tile.columns(); at += kBlock) {
    peaks = hn::Max(peaks, Block(tile, at).max());
  }
  return peaks;
}

/// As integers, 16-bit floats are compared twice as many at a time, and need no widening. Negative
/// ones then run backwards: where all are negative, the least integer is the largest value.
template <class Format>
HWY_INLINE Floats peaks_of(const Tile<Format>& tile) {
  constexpr hn::ScalableTag<int16_t> kShorts;
  constexpr auto kCount = static_cast<int64_t>(hn::MaxLanes(kShorts));
  const auto* from = reinterpret_cast<const int16_t*>(tile.data());
  auto most = hn::LoadU(kShorts, from);
  auto least = most;
  for (int64_t at = 0; at < tile.columns(); at += kBlock) {
    ROLLMARK_UNROLLED
    for (int64_t i = 0; i < kBlock; i += 2 * kCount) {
      const auto a = hn::LoadU(kShorts, from + at + i);
      const auto b = hn::LoadU(kShorts, from + at + i + kCount);
      most = hn::Max(most, hn::Max(a, b));
      least = hn::Min(least, hn::Min(a, b));
    }
  }
  uint16_t bits[kCount];
  hn::StoreU(hn::IfThenElse(hn::Lt(most, hn::Zero(kShorts)), least, most), kShorts,
             reinterpret_cast<int16_t*>(bits));
  return hn::Max(Format::load(bits), Format::load(bits + kCount - kLanes));
}

void convert(const Row& from, const Row& to) {
  read_tiles(from, [&]<class From>(const Tile<From>& in, int64_t begin) HWY_ATTR {
    with_format(to.dtype, [&]<class To>(To) HWY_ATTR {
      const Tile<To> out(to.part(begin, kTile));
      for (int64_t at = 0; at < in.columns(); at += kLanes) {
        To::store(From::load(in.data() + at), out.data() + at);
      }
      out.write_back();
    });
  });
}

}  // namespace rollmark::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
