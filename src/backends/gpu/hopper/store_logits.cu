// linear_sample's product. It stores the float32 logits, and with them all that the sampler's scan
// would find, so that the sampler reads only the few logits that can be drawn. With many rows and
// a small top-k it also leaves out most of those that cannot (TileSummaries).
#include "backends/gpu/hopper/product.cuh"
#include "backends/gpu/hopper/steps.cuh"
#include "backends/gpu/hopper/tile_softmax.cuh"
#include "backends/gpu/sampler/slices.cuh"

namespace rollmark::gpu::hopper {
namespace {

static_assert(TileSummaries::kColumns == kTile && TileSummaries::kSlices == kLanes &&
              TileSummaries::kBytes == sizeof(Partial) + sizeof(float) + kLanes * sizeof(int16_t));

/// A thread's quarter of a row's group maxima. Each is a slice_ordinal, moved to start at 0.
struct Groups {
  static constexpr int kVectors = TileSummaries::kGroups / 16;

  uint4 vectors[kVectors];

  /// Over the quad.
  ROLLMARK_DEVICE float least() const {
    uint32_t own = ~0U;
#pragma unroll
    for (const uint4& v : vectors) own = min(own, min(min(v.x, v.y), min(v.z, v.w)));
    own = over_quad(own, [](uint32_t a, uint32_t b) { return min(a, b); });
    return coarse_value(static_cast<int>(own) + INT16_MIN);
  }
};

template <bool kCapped, bool kSkips>
struct StoreLogits {
  static constexpr Form kForm = Form::kLogits;

  CUtensorMap map;
  SampleArgs args;
  const float* bias;

  struct Rows {
    float inverse_temperature[2];
    bool needs_few;  ///< Every row of the warp does.
  };

  ROLLMARK_DEVICE Rows terms(const Fragment& logits, int, int) const {
    const auto inverse = [&](int h) {
      return args.temperature.inverse(args.first_row + row(logits, h));
    };
    // The lanes of a quad share its two rows.
    const bool needs_few =
        kSkips && __all_sync(~0U, TileSummaries::needs_few(args.row(row(logits, threadIdx.x % 2))));
    return {{inverse(0), inverse(1)}, needs_few};
  }

  template <class T>
  ROLLMARK_DEVICE void finish(Fragment& logits, const Rows& terms, Outbox outbox) const {
    if (logits.warp_row >= args.rows) return;
    const int columns = static_cast<int>(args.columns);
    logits.add(bias);
    logits.end_at(columns);
    const bool sparse = terms.needs_few && logits.tile_column + kTile <= columns;
    if (!sparse) outbox.send_floats(logits, map);
    const Groups seen[2] = {load_groups(logits, 0, sparse), load_groups(logits, 1, sparse)};
    store_slices(logits);
    const float largest[2] = {row_max(logits, 0), row_max(logits, 1)};
    if (terms.needs_few) raise_groups(logits, largest);
    if (sparse) store_from(logits, {seen[0].least(), seen[1].least()}, outbox);
    float capped[2] = {largest[0], largest[1]};
    if constexpr (kCapped) {
      cap(logits, args.softcap, columns);
      capped[0] = row_max(logits, 0);
      capped[1] = row_max(logits, 1);
    }
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const Softmax<false> softmax{terms.inverse_temperature[h]};
      const float origin = softmax.origin(capped[h]);
      RowSum sum;
      logits.each(h, [&](float logit, int at) { sum.add(at, softmax.weight(logit, origin)); });
      const Partial partial{capped[h], sum.total(), 0};
      if (threadIdx.x % 4 > 0 || logits.row(h) >= args.rows) continue;
      static_cast<Partial*>(args.tiles.partials)[place(logits, h)] = partial;
      args.tiles.maxima[place(logits, h)] = largest[h];
    }
  }

 private:
  ROLLMARK_DEVICE int64_t row(const Fragment& logits, int h) const {
    return min(logits.row(h), static_cast<int>(args.rows) - 1);
  }
  ROLLMARK_DEVICE int64_t place(const Fragment& logits, int h) const {
    return int64_t{logits.row(h)} * args.tiles.count + logits.tile_column / kTile;
  }
  ROLLMARK_DEVICE uint32_t* groups(const Fragment& logits, int h) const {
    return args.tiles.group_maxima + row(logits, h) * TileSummaries::kGroups;
  }

  /// Other blocks raise these meanwhile. An old value only means that more is stored.
  ROLLMARK_DEVICE Groups load_groups(const Fragment& logits, int h, bool wanted) const {
    const auto* own = reinterpret_cast<const uint4*>(groups(logits, h)) + threadIdx.x % 4;
    Groups seen;
#pragma unroll
    for (int i = 0; i < Groups::kVectors; ++i)
      seen.vectors[i] = wanted ? __ldcg(own + 4 * i) : uint4{};
    return seen;
  }

  ROLLMARK_DEVICE void raise_groups(const Fragment& logits, const float (&largest)[2]) const {
    const int h = threadIdx.x % 4;
    if (h > 1 || logits.row(h) >= args.rows) return;
    atomicMax(groups(logits, h) + logits.tile_column / kTile % TileSummaries::kGroups,
              slice_ordinal(h == 0 ? largest[0] : largest[1]) - INT16_MIN);
  }

  ROLLMARK_DEVICE static float slice_max(const Fragment& logits, int h, int j) {
    const float* own = logits.value + 4 * j + 2 * h;
    return fmaxf(fmaxf(own[0], own[1]), fmaxf(own[64], own[65]));
  }

  /// Stores the slices that reach their row's bound. A quad stores its two slices together, since
  /// they share sectors of the cache.
  ROLLMARK_DEVICE void store_from(const Fragment& logits, const float (&bound)[2],
                                  Outbox outbox) const {
    if (__any_sync(~0U, fminf(bound[0], bound[1]) == -kInfinity)) {
      return outbox.send_floats(logits, map);
    }
    uint32_t reaching = 0;
#pragma unroll
    for (int i = 0; i < 32; ++i)
      reaching |= uint32_t{slice_max(logits, i / 16, i % 16) >= bound[i / 16]} << i;
    reaching = over_quad(reaching, [](uint32_t a, uint32_t b) { return a | b; });
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      if (logits.row(h) >= args.rows) continue;
      const RowOperand& out = args.logits.rows;
      float* to = static_cast<float*>(out.data) + logits.row(h) * out.stride[0] + logits.column(0);
#pragma unroll
      for (int j = 0; j < Fragment::kPairs; ++j) {
        const float2 pair{logits.value[4 * j + 2 * h], logits.value[4 * j + 2 * h + 1]};
        if (reaching >> (16 * h + j % 16) & 1) __stcs(reinterpret_cast<float2*>(to + 8 * j), pair);
      }
    }
  }

  /// The sampler's lane s reads four columns from 4 * s on in every 128. Two neighbours of a quad
  /// hold those for every other s. The first of them stores their row 0, and the second row 1.
  ROLLMARK_DEVICE void store_slices(const Fragment& logits) const {
    const auto ordinal = [&](int h, int j) -> uint32_t {
      return slice_ordinal(slice_max(logits, h, j));
    };
    const int own_row = threadIdx.x % 2;
    auto* target = reinterpret_cast<uint4*>(args.tiles.slice_maxima) + 4 * place(logits, own_row) +
                   (threadIdx.x & 2);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      Vector<float> words;
#pragma unroll
      for (int w = 0; w < 4; ++w) {
        const int j = 8 * half + 2 * w;
        const uint32_t first = __byte_perm(ordinal(0, j), ordinal(0, j + 1), 0x5410);
        const uint32_t second = __byte_perm(ordinal(1, j), ordinal(1, j + 1), 0x5410);
        words.word[w] = larger_ordinals(own_row == 0 ? first : second,
                                        from_lane_xor(own_row == 0 ? second : first, 1));
      }
      if (logits.row(own_row) < args.rows) target[half] = bit_copy<uint4>(words);
    }
  }
};

}  // namespace

void store_logits(const Head& head, const SampleArgs& args, float* bias, void* stream) {
  widen_bias(head.bias, bias, stream);
  const RowOperand& logits = args.logits.rows;
  const Matrix halves{.data = logits.data,
                      .rows = args.rows,
                      .columns = 2 * args.columns,
                      .row_stride = 2 * logits.stride[0]};
  const bool skips = args.tiles.group_maxima != nullptr;
  if (skips) {
    check(cudaMemsetAsync(args.tiles.group_maxima, 0,
                          args.rows * TileSummaries::kGroups * sizeof(uint32_t),
                          static_cast<cudaStream_t>(stream)),
          "linear_sample");
  }
  Operands operands = logits_of(head, {0, args.columns}, {});
  operands.unlisted = static_cast<int>(ceil_div(args.rows, kBlock));
  // With one row of tiles, the weight would only push the logits and summaries out of the L2 cache.
  operands.reads_weight_once = args.rows <= kTile;
  with_constant(args.softcap > 0, [&](auto capped) {
    with_constant(skips, [&](auto skipping) {
      const StoreLogits<capped, skipping> epilogue{box_map(halves, kWarpRows), args, bias};
      launch_product(head.weight.dtype, operands, epilogue, stream);
    });
  });
}

}  // namespace rollmark::gpu::hopper
