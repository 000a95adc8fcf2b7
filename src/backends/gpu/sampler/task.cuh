// The steps that both of the sampler's kernels take. sample.cu tells how they fit together.
#pragma once

#include "backends/gpu/sampler/band.cuh"
#include "backends/gpu/sampler/shortlist.cuh"
#include "backends/gpu/sampler/summarised_row.cuh"

namespace rollmark::gpu {

/// What the phases after the scan need. It is kept in shared memory, since registers would spill.
template <class T, bool kCapped>
struct Task {
  ScannedRow<T, kCapped> in;
  SampleRow settings;
  double uniform;
  int64_t index;
  float capped_max;  ///< With `in.whole.sum`, it gives the trainer's log-probabilities.

  ROLLMARK_DEVICE RowSummary summary(float logit) const {
    return {capped_max, in.whole.sum, 0, in.softmax.capped(logit)};
  }
};

ROLLMARK_DEVICE bool uses_shortlist(const SampleRow& settings) {
  return !settings.greedy && settings.top_k > 0 && settings.top_k <= kMaxShortlistedK;
}

/// Leaves room in the list for the guess's margin, and for ties.
template <class T>
ROLLMARK_DEVICE bool lists_top_k(const SampleRow& settings) {
  return settings.top_k > kMaxShortlistedK && settings.top_k <= ListedLogits<T>::kMost / 4;
}

/// A soft cap needs one too: it gives logits of -inf a weight in the scan's sums, and they must not
/// be drawn.
template <bool kCapped>
ROLLMARK_DEVICE bool needs_threshold(const SampleRow& settings) {
  return !settings.greedy &&
         (settings.top_k > 0 || settings.top_p < 1 || settings.min_p > 0 || kCapped);
}

/// A value under which top-p keeps nothing: tokens that each hold less than (1 - p) / V of the mass
/// cannot together hold the 1 - p that is dropped.
template <class T, bool kCapped>
ROLLMARK_DEVICE float top_p_bound(const Task<T, kCapped>& task, float sum) {
  const auto [inverse_temperature, softcap] = task.in.softmax;
  const float max = task.in.whole.max;
  const float share = __fdividef(0.99F * (1 - task.settings.top_p) * sum, task.in.row.columns);
  return kCapped ? lowest_logit_with_share(share, max, inverse_temperature, softcap)
                 : max + __fdividef(__logf(share), inverse_temperature);
}

/// Raises the threshold to what the filters keep, and makes each span's sum that of its kept
/// logits. kCounts is keep_by_band's.
template <bool kCounts, class T, bool kCapped>
ROLLMARK_DEVICE float filter(const Task<T, kCapped>& task, float threshold) {
  const ScannedRow<T, kCapped>& in = task.in;
  const SampleRow& settings = task.settings;
  if (lists_top_k<T>(settings)) {
    if (const float cut = keep_top_k<kCounts>(in, settings); !isnan(cut)) return cut;
  }
  if (settings.top_k > 0) threshold = lowest_within(in, threshold, Quota::top_k(settings.top_k));
  float sum = in.whole.sum;
  if (settings.top_p < 1 && (settings.top_k > 0 || kCapped)) {
    keep_from(in, threshold);
    sum = in.merged().sum;
  }
  threshold = fmaxf(threshold, in.min_p_threshold(settings.min_p));
  if (settings.top_p < 1) {
    threshold = fmaxf(threshold, top_p_bound(task, sum));
    if (settings.top_k == 0) {
      const float cut = keep_top_p<kCounts>(in, threshold, sum, settings.top_p);
      if (!isnan(cut)) return cut;
    }
    threshold = lowest_within(in, threshold, Quota::top_p(settings.top_p, sum));
  }
  keep_from(in, threshold);
  return threshold;
}

/// Fills `task`. One thread does this while the others start to scan.
template <class T, bool kCapped>
ROLLMARK_DEVICE void prepare(const SampleArgs& args, int64_t index, ScannedRow<T, kCapped> in,
                             Task<T, kCapped>& task) {
  const SampleRow settings = args.row(index);
  task = {in, settings, settings.greedy || !in.team.leads() ? 0 : args.uniform(index), index};
  // A team's barriers pay only for passes over the whole row. Without any, the leader works alone.
  if (uses_shortlist(settings) || !needs_threshold<kCapped>(settings)) task.in.team.size = 1;
  scratch.listed_slices = scratch.listed_logits = 0;
}

/// Whether the head has done the scan's work.
template <class T>
ROLLMARK_DEVICE bool is_summarised(const SampleArgs& args) {
  return kMayBeSummarised<T> && args.tiles.count > 0;
}

/// Starts the team and scans its row. False in a block that has nothing more to do.
template <class T, bool kCapped>
ROLLMARK_DEVICE bool scan_row(const SampleArgs& args, Spans<T> spans, int64_t first_row,
                              Task<T, kCapped>& task) {
  const Team team = Team::announce(ScannedRow<T, kCapped>::expected_bytes(spans));
  const int64_t index = first_row + blockIdx.x;
  const auto row = Row<T>::of(args.logits, index, args.columns);
  if (!is_summarised<T>(args)) row.prefetch_tile(spans.first_tile(team.warp()));
  const Softmax<kCapped> softmax{args.row(index).inverse_temperature, args.softcap};
  const ScannedRow<T, kCapped> in{row, spans, softmax, team};
  // The last warp has the fewest spans to scan, and so the most time.
  if (threadIdx.x == kSamplerThreads - 1) prepare(args, index, in, task);
  team.meet();
  if (is_summarised<T>(args)) {
    load_summaries(args.tiles, index, spans.tiles_each, spans.count, softmax);
  } else {
    in.scan();
  }
  return task.in.team.leads() || task.in.team.size > 1;
}

/// Adds the spans up. False if the row cannot be sampled.
template <class T, bool kCapped>
ROLLMARK_DEVICE bool merge_row(const SampleArgs& args, Task<T, kCapped>& task) {
  if (warp_index() == 0) {
    const Partial whole = task.in.merged();
    Partial capped{task.in.softmax.capped(whole.max), whole.sum};
    if (is_summarised<T>(args)) capped = merged_tiles;
    if (lane_index() == 0) {
      task.in.whole = {whole.max, capped.sum};
      task.capped_max = capped.max;
      if constexpr (kMayBeSummarised<T>) {
        const TileSummaries& tiles = args.tiles;
        const bool needs_few = is_summarised<T>(args) && TileSummaries::needs_few(task.settings);
        // The bound holds for a small batch too, so that a row takes the same path in any.
        stored.from = needs_few ? reached_by_groups : -kInfinity;
        stored.slice_maxima = needs_few && tiles.group_maxima != nullptr
                                  ? tiles.slice_maxima + task.index * tiles.count * kLanes
                                  : nullptr;
      }
    }
  }
  __syncthreads();
  return task.settings.valid && isfinite(task.in.whole.max) && !isnan(task.in.whole.sum);
}

/// Called by the thread that holds the column. `filtered` says whether `drawn.kept_sum` counts.
template <class T, bool kCapped>
ROLLMARK_DEVICE void store_draw(const SampleArgs& args, const Task<T, kCapped>& task, Draw drawn,
                                bool filtered) {
  const float inverse_temperature = task.settings.inverse_temperature;
  RowSummary summary = task.summary(drawn.logit);
  const float unfiltered = logp_of(summary, inverse_temperature);
  if (filtered) summary.sum = drawn.kept_sum;
  args.store(task.index, drawn.column,
             task.settings.greedy ? 0 : logp_of(summary, inverse_temperature), unfiltered);
}

}  // namespace rollmark::gpu
