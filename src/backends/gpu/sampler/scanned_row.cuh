// The sampler's first pass, and what later steps know of the row from it.
#pragma once

#include "backends/gpu/sampler/pick.cuh"
#include "backends/gpu/sampler/scratch.cuh"
#include "backends/gpu/sampler/slices.cuh"

namespace rollmark::gpu {

/// Every block of the team holds all of these. The sampler neither writes nor uses `weighted`.
static __shared__ Partial span_partials[kMaxSpans];

/// Which of the row's logits are in memory. Only linear_sample's product leaves any out.
struct StoredLogits {
  float from;  ///< A tile's slice that lies under this may be missing.
  /// The row's part of those in TileSummaries; null if none is missing.
  const int16_t* slice_maxima;
};

static __shared__ StoredLogits stored;

/// Whether the row can come from the fused head, which is on Hopper alone.
template <class T>
inline constexpr bool kMayBeSummarised = !kPortable && std::is_same_v<T, float>;

struct Draw {
  int column;  ///< -1 in all threads but one.
  float logit;
  float kept_sum;
};

template <class T, bool kCapped>
struct ScannedRow {
  Row<T> row;
  Spans<T> spans;
  Softmax<kCapped> softmax;
  Team team;
  Partial whole;  ///< Of the unfiltered row, once the scan's partials are merged.

  ROLLMARK_DEVICE float stored_from() const {
    return kMayBeSummarised<T> ? stored.from : -kInfinity;
  }

  ROLLMARK_DEVICE bool has_gaps() const {
    return kMayBeSummarised<T> && stored.slice_maxima != nullptr;
  }

  /// Whether the vector that starts at this column is sure to be in memory.
  ROLLMARK_DEVICE bool is_stored(int first) const {
    if (!has_gaps() || first >= row.columns) return true;
    const int slice = first / Vector<T>::kSize % kLanes;
    const int place = slice % 2 * (kLanes / 2) + slice / 2;
    return stored.slice_maxima[first / TileSummaries::kColumns * kLanes + place] >=
           coarse_ordinal(stored.from);
  }

  ROLLMARK_DEVICE float origin() const { return softmax.origin(whole.max); }

  ROLLMARK_DEVICE float min_p_threshold(float min_p) const {
    if (min_p == 0) return -kLargestFloat;
    return lowest_logit_with_share(min_p, whole.max, softmax.inverse_temperature, softmax.softcap);
  }

  /// What `scan` sends to this block.
  ROLLMARK_DEVICE static int expected_bytes(const Spans<T>& spans) {
    return spans.count * (2 * sizeof(float) + (blockIdx.y == 0 ? kLanes * sizeof(int16_t) : 0));
  }

  /// Reads the row into span_partials and the slices' maxima.
  ROLLMARK_DEVICE void scan() const {
    for (int span = team.warp(); span < spans.count; span += team.warps()) {
      const auto [partial, lane_max] = reduce_span<Sums::kPlain>(row, spans, span, softmax);
      // Lanes 2b and 2b + 1 send the span's maximum and its sum to block b.
      const bool odd = lane_index() % 2;
      if (const int block = lane_index() / 2; block < team.size) {
        Partial& to = span_partials[span];
        team.send(block, odd ? to.sum : to.max, odd ? partial.sum : partial.max);
      }
      // Only whole words can be sent, so an even lane sends its neighbour's maximum with its own.
      const uint32_t own = slice_ordinal(lane_max);
      const uint32_t pair = from_lane_xor(own, 1) << 16 | (own & 0xFFFF);
      int16_t* maxima = scratch.shortlist.slice_maxima + span * kLanes + lane_index();
      if (!odd) team.send(0, *reinterpret_cast<uint32_t*>(maxima), pair);
    }
    __syncthreads();
    team.receive();
  }

  ROLLMARK_DEVICE Partial merged() const { return merge(span_partials, spans.count, softmax); }
};

/// Makes the spans' sums those of the logits from `threshold` up.
template <class T, bool kCapped>
ROLLMARK_DEVICE_COLD void keep_from(const ScannedRow<T, kCapped>& in, float threshold) {
  in.team.sync_own_writes();  // No block may still be reading the old sums.
  for (int span = in.team.warp(); span < in.spans.count; span += in.team.warps()) {
    float sum = 0;
    if (span_partials[span].max >= threshold) {
      sum = reduce_span<Sums::kFromThreshold>(in.row, in.spans, span, in.softmax, threshold)
                .partial.sum;
    }
    if (lane_index() < in.team.size) in.team.in_block(lane_index(), span_partials[span].sum) = sum;
  }
  in.team.sync();
}

/// Draws a span by its sum, then a column in it. Called by one whole block.
template <class T, bool kCapped>
ROLLMARK_DEVICE Draw draw_from(const ScannedRow<T, kCapped>& in, float threshold, double uniform) {
  static_assert(kMaxSpans <= kSamplerThreads);
  const auto span_weight = [&](int span) -> double {
    const bool kept = span < in.spans.count && span_partials[span].max >= threshold;
    return kept ? in.softmax.raised(span_partials[span], in.whole.max).sum : 0;
  };
  const ThreadChoice span = pick_thread(span_weight(threadIdx.x), in.spans.count, uniform);

  // Weighed again in double, so that a tail next to a large logit keeps its chance.
  const Softmax<kCapped> softmax = in.softmax;
  const float origin = softmax.origin(span_partials[span.thread].max);
  constexpr int kSize = Vector<T>::kSize;
  constexpr int kThreads = Tile<T>::kColumns / kSize;
  const int each = threadIdx.x < kThreads ? in.spans.tiles_each * kSize : 0;
  const int first = in.spans.first_tile(span.thread) * Tile<T>::kColumns + threadIdx.x * each;
  const auto walk = [&](auto visit) {
#pragma unroll 1
    for (int column = first; column < first + each; column += kSize) {
      const Vector<T> logits = in.row.vector(column);
#pragma unroll
      for (int i = 0; i < kSize; ++i) {
        visit(column + i, logits[i],
              logits[i] >= threshold ? softmax.weight(logits[i], origin) : 0);
      }
    }
  };
  const double share = span.rest / span_weight(span.thread);
  double own = 0;
  walk([&](int, float, float weight) { own += weight; });
  const ThreadChoice owner = pick_thread(own, kThreads, share);

  Draw draw{-1, 0, static_cast<float>(span.total)};
  if (owner.thread != threadIdx.x) return draw;
  double before = 0;
  walk([&](int column, float logit, float weight) {
    if (weight > 0 && before <= owner.rest) draw = {column, logit, draw.kept_sum};
    before += weight;
  });
  return draw;
}

}  // namespace rollmark::gpu
