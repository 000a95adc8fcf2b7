// The sampler's first pass, and what later steps know of the row from it.
#pragma once

#include "backends/gpu/sampler/pick.cuh"
#include "backends/gpu/softmax.cuh"

namespace rollmark::gpu {

/// Every block of the team holds all of these.
static __shared__ Partial span_partials[kMaxSpans];

/// A strand is the columns of a span that one lane reads. The leader holds each strand's maximum.
/// One that is all -inf, as under a grammar's mask, stays below every floor.
static __shared__ int16_t strand_maxima[kMaxSpans * kLanes];

/// The upper half of a logit's ordinal: bfloat16's precision, rounded down.
ROLLMARK_DEVICE int coarse_ordinal(float logit) { return ordinal_of(logit) >> 16; }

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

  /// Reads the row. The result is to be had from `total`.
  ROLLMARK_DEVICE void scan(bool with_strands) const {
    for (int span = team.warp(); span < spans.count; span += team.warps()) {
      const SpanResult result = reduce_span<Sums::kPlain>(row, spans, span, softmax);
      if (lane_index() < team.size) {
        team.in_block(lane_index(), span_partials[span]) = result.partial;
      }
      if (with_strands) {
        team.in_block(0, strand_maxima[span * kLanes + lane_index()]) =
            result.lane_max == -kInfinity ? INT16_MIN : coarse_ordinal(result.lane_max);
      }
    }
    team.sync();
  }

  ROLLMARK_DEVICE Partial total() const { return merge(span_partials, spans.count, softmax); }
};

/// Makes the spans' sums those of the logits from `floor` up.
template <class T, bool kCapped>
ROLLMARK_DEVICE_COLD void keep_from(const ScannedRow<T, kCapped>& in, float floor) {
  in.team.sync_own_writes();  // Everybody is done with the old sums.
  for (int span = in.team.warp(); span < in.spans.count; span += in.team.warps()) {
    float sum = 0;
    if (span_partials[span].max >= floor) {
      sum = reduce_span<Sums::kFromFloor>(in.row, in.spans, span, in.softmax, floor).partial.sum;
    }
    if (lane_index() < in.team.size) in.team.in_block(lane_index(), span_partials[span].sum) = sum;
  }
  in.team.sync();
}

/// Draws a span by its sum, then a column in it. Called by one whole block.
template <class T, bool kCapped>
ROLLMARK_DEVICE Draw draw_from(const ScannedRow<T, kCapped>& in, float max, float floor,
                               double uniform) {
  static_assert(kMaxSpans <= kSamplerThreads);
  const auto span_weight = [&](int span) -> double {
    const bool kept = span < in.spans.count && span_partials[span].max >= floor;
    return kept ? in.softmax.raised(span_partials[span], max).sum : 0;
  };
  const ThreadChoice span = pick_thread(span_weight(threadIdx.x), uniform);

  // Weighed again in double, so that a tail next to a large logit keeps its chance.
  const float origin = in.softmax.origin(span_partials[span.thread].max);
  const auto weight = [&](float logit) -> double {
    return logit >= floor ? in.softmax.weight(logit, origin) : 0;
  };
  const int span_columns = in.spans.tiles_each * Tile<T>::kColumns;
  const int each = (span_columns + kSamplerThreads - 1) / kSamplerThreads;
  const int first = span.thread * span_columns + threadIdx.x * each;
  const int end = min(first + each, (span.thread + 1) * span_columns);
  double own = 0;
#pragma unroll 2
  for (int column = first; column < end; ++column) own += weight(in.row[column]);
  const ThreadChoice owner = pick_thread(own, span.rest / span_weight(span.thread));

  Draw draw{-1, 0, static_cast<float>(span.total)};
  if (owner.thread != threadIdx.x) return draw;
  double before = 0;
  for (int column = first; column < end && before <= owner.rest; ++column) {
    const float logit = in.row[column];
    if (weight(logit) > 0) draw = {column, logit, draw.kept_sum};
    before += weight(logit);
  }
  return draw;
}

}  // namespace rollmark::gpu
