// What takes the scan's place in linear_sample, whose product has summarised each tile of the row.
#pragma once

#include "backends/gpu/sampler/scanned_row.cuh"

namespace rollmark::gpu {

/// The row's capped maximum and its sum, with the bits that linear_logp gets.
static __shared__ Partial merged_tiles;
/// The least of the groups' maxima (TileSummaries), now that every tile is in them.
static __shared__ float reached_by_groups;

/// Rounded down as slices' maxima are. Called by a whole warp, in which each lane has some groups.
ROLLMARK_DEVICE float least_group_maximum(const float* maxima, int tiles) {
  constexpr int kOwn = TileSummaries::kGroups / kLanes;
  static_assert(kOwn == 1 || kOwn == 2);
  constexpr int kAtOnce = 8 * kOwn;  // With no branch around the loads, their latencies overlap.
  float largest[kOwn];
  for (float& own : largest) own = -kInfinity;
#pragma unroll 1
  for (int first = lane_index(); first < tiles; first += kAtOnce * kLanes) {
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const int tile = first + i * kLanes;
      const float loaded = maxima[min(tile, tiles - 1)];
      largest[i % kOwn] = fmaxf(largest[i % kOwn], tile < tiles ? loaded : -kInfinity);
    }
  }
  return coarse_value(-warp_max(-slice_ordinal(fminf(largest[0], largest[kOwn - 1]))));
}

/// Fills this block's span_partials, its slices' maxima and the two above. Called by the whole
/// block, and a barrier. Each job has its own warps, since each mostly waits for memory. The last
/// warp has none: it is busy with the row's settings.
template <bool kCapped>
ROLLMARK_DEVICE_COLD void load_summaries(const TileSummaries& tiles, int64_t row, int tiles_each,
                                         int spans, Softmax<kCapped> softmax) {
  constexpr int kSpanThreads = 4 * kLanes;
  constexpr int kSliceThreads = kSamplerThreads - kSpanThreads - 2 * kLanes;
  const int per_span = tiles_each * (Tile<float>::kColumns / TileSummaries::kColumns);
  const auto each_tile = [&](int span, auto visit) {
#pragma unroll 4
    for (int i = 0; i < per_span; ++i) {
      const int tile = span * per_span + i;
      visit(row * tiles.count + min(tile, tiles.count - 1), tile < tiles.count);
    }
  };
  const auto* partials = static_cast<const Partial*>(tiles.partials);
  const Softmax<false> of_capped{softmax.inverse_temperature};

  if (threadIdx.x < kSliceThreads) {
    // A thread takes eight of a tile's even slices, and eight of its odd ones.
    for (int i = threadIdx.x; i < 2 * spans; i += kSliceThreads) {
      uint32_t best[2][4];
#pragma unroll
      for (int w = 0; w < 8; ++w) best[w / 4][w % 4] = 0x80008000;
      each_tile(i / 2, [&](int64_t tile, bool) {
        const auto* own = reinterpret_cast<const uint4*>(tiles.slice_maxima) + 4 * tile + i % 2;
#pragma unroll
        for (int odd = 0; odd < 2; ++odd) {
          const auto loaded = bit_copy<Vector<float>>(own[2 * odd]);
#pragma unroll
          for (int w = 0; w < 4; ++w) best[odd][w] = larger_ordinals(best[odd][w], loaded.word[w]);
        }
      });
      auto* pairs = reinterpret_cast<uint32_t*>(scratch.shortlist.slice_maxima) + 8 * i;
#pragma unroll
      for (int w = 0; w < 8; ++w) {
        pairs[w] = __byte_perm(best[0][w / 2], best[1][w / 2], w % 2 == 0 ? 0x5410 : 0x7632);
      }
    }
  } else if (const int thread = threadIdx.x - kSliceThreads; thread < kSpanThreads) {
#pragma unroll 2
    for (int span = thread; span < spans; span += kSpanThreads) {
      Partial own{-kInfinity, 0, 0};
      float capped_max = -kInfinity;
      each_tile(span, [&](int64_t tile, bool exists) {
        const Partial part = partials[tile];
        own.max = fmaxf(own.max, tiles.maxima[tile]);
        const float max = fmaxf(capped_max, part.max);
        own.sum = of_capped.raised({capped_max, own.sum, 0}, max).sum +
                  (exists ? of_capped.raised(part, max).sum : 0);
        capped_max = max;
      });
      span_partials[span] = own;
    }
    if (thread >= kSpanThreads - kLanes) {  // This warp had the fewest spans.
      const float least = least_group_maximum(tiles.maxima + row * tiles.count, tiles.count);
      if (lane_index() == 0) reached_by_groups = least;
    }
  } else if (thread < kSpanThreads + kLanes) {
    const Partial whole = merge(partials + row * tiles.count, tiles.count, of_capped);
    if (lane_index() == 0) merged_tiles = whole;
  }
  __syncthreads();
}

/// Writes -inf where the product may have stored nothing, so that the whole row can be read. Called
/// by a whole block, which is a team of one.
template <class T, bool kCapped>
ROLLMARK_DEVICE void fill_gaps(const ScannedRow<T, kCapped>& in) {
  if (!in.has_gaps()) return;
  constexpr int kSize = Vector<T>::kSize;
  for (int first = threadIdx.x * kSize; first < in.row.columns; first += kSamplerThreads * kSize) {
    if (in.is_stored(first)) continue;
    *reinterpret_cast<float4*>(in.row.data + first) = {-kInfinity, -kInfinity, -kInfinity,
                                                       -kInfinity};
  }
  __syncthreads();
}

}  // namespace rollmark::gpu
