// The sampler that also lists the likeliest tokens: its support, and the top n. It finds the
// threshold by the very steps of sample.cu, so that a row whose support fits draws the same. The
// leader then sorts the largest logits (ranking.cuh), unless a shortlist has done so already.
#include "backends/gpu/kernels.h"
#include "backends/gpu/launch.cuh"
#include "backends/gpu/sampler/ranking.cuh"
#include "backends/gpu/sampler/task.cuh"

namespace rollmark::gpu {
namespace {

/// What is known of a row so far. All threads of the leader hold the same.
struct Progress {
  float threshold;
  int sorted;  ///< How many logits are in Sorted.
  int kept;    ///< How many the filters keep; 0 until they are counted.
  bool drawn;  ///< A token is stored, which stands if the support can hold all that is kept.
};

/// Draws, sorts and counts, unless the shortlist overflows.
template <class T, bool kCapped>
ROLLMARK_DEVICE Progress try_shortlist(const SampleArgs& args, const Task<T, kCapped>& task,
                                       SliceMaxima maxima) {
  const ScannedRow<T, kCapped>& in = task.in;
  float threshold = shortlist_threshold(in, maxima, task.settings.top_k);
  const int listed = fill_shortlist(in, maxima, threshold);
  if (listed > Shortlist::kSize) return {threshold, 0, 0, false};
  threshold = in.min_p_threshold(task.settings.min_p);
  sort_shortlist(listed, [](int place, Candidate own) { Sorted::put(place, own); });
  const Draw drawn =
      draw_from_shortlist(listed, in.softmax, task.settings, threshold, task.uniform);
  const int kept =
      __syncthreads_count(threadIdx.x < listed && Sorted::at(threadIdx.x).logit >= threshold);
  if (drawn.column >= 0) store_draw(args, task, drawn, true);
  return {threshold, listed, kept, true};
}

/// How many logits keep_by_band has kept, or 0 if the threshold was found another way. A barrier.
template <class T>
ROLLMARK_DEVICE int kept_by_band(const SampleRow& settings, float threshold) {
  const int listed = uses_shortlist(settings) ? 0 : scratch.listed_logits;
  int own = threadIdx.x == 0 ? scratch.above_band : 0;
  for (int i = threadIdx.x; i < listed; i += kSamplerThreads) {
    own += ListedLogits<T>::at(i) >= threshold;
  }
  return block_total(own);
}

/// Reads the row only if every sorted logit is kept, and there may be more.
template <class T, bool kCapped>
ROLLMARK_DEVICE int count_kept(const ScannedRow<T, kCapped>& in, Progress row, int wanted) {
  int own = 0;
  for (int i = threadIdx.x; i < row.sorted; i += kSamplerThreads) {
    own += Sorted::at(i).logit >= row.threshold;
  }
  const int among_sorted = block_total(own);
  return among_sorted < wanted ? among_sorted : count_from(in, row.threshold);
}

template <class T, bool kCapped>
ROLLMARK_DEVICE void store_lists(const RankedOutputs& out, const Task<T, kCapped>& task,
                                 Progress row) {
  for (int i = threadIdx.x; i < out.max_support; i += kSamplerThreads) {
    out.support[task.index * out.max_support + i] = i < row.kept ? Sorted::at(i).column : -1;
  }
  if (out.max_support > 0 && threadIdx.x == 0) out.support_size[task.index] = row.kept;
  // The last threads, which are the least likely to have other work.
  if (const int place = kSamplerThreads - 1 - threadIdx.x; place < out.top_n) {
    const ScannedRow<T, kCapped>& in = task.in;
    const Candidate own =
        place < row.sorted ? Sorted::at(place) : masked_candidate(in.row, place - row.sorted);
    out.store_top(task.index, place, own.column,
                  logp_of(task.summary(own.logit), in.softmax.inverse_temperature));
  }
}

/// How many of the largest logits the outputs can show.
ROLLMARK_DEVICE int places(const RankedOutputs& out, const SampleRow& settings) {
  return max(settings.greedy ? 1 : out.max_support, out.top_n);
}

ROLLMARK_DEVICE bool overflows(const RankedOutputs& out, int kept) {
  return out.max_support > 0 && kept > out.max_support;
}

/// A value that all that the lists can show reaches, and usually little more.
ROLLMARK_DEVICE float floor_of(const RankedOutputs& out, const SampleRow& settings, Progress row,
                               SliceMaxima maxima, float row_max) {
  const bool kept_suffice = row.kept > 0 && row.kept >= out.top_n;
  if (kept_suffice && row.kept <= kMaxSupport) return row.threshold;  // This saves a search.
  const float floor =
      reached_by<kMaxSupport / kSamplerThreads + 1>(maxima, places(out, settings), row_max);
  return kept_suffice ? fmaxf(floor, row.threshold) : floor;
}

/// The leader's work once the threshold is known.
template <class T, bool kCapped>
ROLLMARK_DEVICE void rank_and_draw(const SampleArgs& args, const Task<T, kCapped>& task,
                                   SliceMaxima maxima, Progress row) {
  const RankedOutputs& out = args.ranked;
  const ScannedRow<T, kCapped>& in = task.in;
  if (row.sorted == 0) {
    const float floor = floor_of(out, task.settings, row, maxima, in.whole.max);
    row.sorted = rank_from(in, maxima, floor, places(out, task.settings));
  }
  if (task.settings.greedy) row.kept = 1;
  if (row.kept == 0 && out.max_support > 0)
    row.kept = count_kept(in, row, places(out, task.settings));
  store_lists(out, task, row);

  const bool truncated = overflows(out, row.kept);
  if (row.drawn && !truncated) return;
  const Draw drawn = truncated ? draw_from_sorted(in, out.max_support, task.uniform)
                               : draw_from(in, row.threshold, task.uniform);
  if (drawn.column < 0) return;
  store_draw(args, task, drawn, truncated || needs_threshold<kCapped>(task.settings));
}

template <class T, bool kCapped>
ROLLMARK_DEVICE void draw_and_list(const SampleArgs& args, Task<T, kCapped>& task) {
  const ScannedRow<T, kCapped>& in = task.in;
  Progress row{task.settings.greedy ? in.whole.max : -kLargestFloat, 0, 0, false};
  const SliceMaxima maxima(in.spans.count);
  if (uses_shortlist(task.settings)) row = try_shortlist(args, task, maxima);
  if (row.sorted < args.ranked.top_n) row.sorted = 0;
  if (row.sorted > 0 && !overflows(args.ranked, row.kept)) {
    return store_lists(args.ranked, task, row);
  }
  if (row.sorted == 0) fill_gaps(in);
  if (!row.drawn && needs_threshold<kCapped>(task.settings)) {
    const float threshold = filter<true>(task, row.threshold);
    if (!in.team.leads()) return;
    row = {threshold, 0, kept_by_band<T>(task.settings, threshold), false};
    if (threadIdx.x == 0) task.in.team.size = 1;  // Not read until rank_from has synced.
  }
  rank_and_draw(args, task, maxima, row);
}

template <class T, bool kCapped>
__global__ void __launch_bounds__(kSamplerThreads, kMaxThreads / kSamplerThreads)
    ranked_sample_kernel(ROLLMARK_ARGUMENT SampleArgs args, Spans<T> spans, int64_t first_row) {
  __shared__ Task<T, kCapped> task;

  if (threadIdx.x == 0) scratch.above_band = scratch.ranked_slices = 0;
  if (!scan_row(args, spans, first_row, task)) return;
  if (merge_row(args, task)) return draw_and_list(args, task);
  if (!task.in.team.leads()) return;
  if (threadIdx.x == 0) args.store_failure(task.index);
  args.ranked.store_failure(task.index, threadIdx.x, kSamplerThreads);
}

}  // namespace

void sample_ranked(const SampleArgs& args, const Chip& chip, void* stream) {
  with_element_type(args.logits.rows.dtype, [&]<class T>(T) {
    const Spans<T> spans(static_cast<int>(args.columns));
    launch("sample",
           args.softcap > 0 ? ranked_sample_kernel<T, true> : ranked_sample_kernel<T, false>,
           args.rows, sampler_shape(args.rows, spans.count, chip), stream, args, spans);
  });
}

}  // namespace rollmark::gpu
