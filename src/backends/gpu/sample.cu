// The sampler. Every filter keeps the logits from some value up, so the work is to find that
// threshold, and then to draw among what it keeps. A row belongs to a team: one block, or a cluster
// of blocks that reach each other's shared memory. Block 0 is its leader.
//
// 1. Start. Each block announces itself, and one of its threads puts the row's settings in `task`.
//    `meet` then waits until every block runs, since only then does its shared memory exist.
// 2. Scan (scanned_row.cuh). The warps share the row's spans. They send each span's maximum and sum
//    to every block, and each lane's maximum to the leader. A block barrier publishes `task` and
//    the block's own writes, and `receive` waits for those of the other blocks.
// 3. Merge. One warp adds the spans up, and a block barrier publishes the sum. Unless a filter will
//    read the whole row again, the other blocks have left by now, and the leader is a team of one.
// 4. Threshold, by the first of these that applies and succeeds:
//    - a small top-k: the leader lists and sorts the few largest logits (shortlist.cuh);
//    - top-p without top-k: one pass lists the logits around a guess (nucleus.cuh);
//    - min-p alone: a formula;
//    - otherwise, histograms of the whole row (threshold.cuh).
//    A pass over the row ends in a team barrier, after which its results may be read. No block may
//    leave while another can still touch its shared memory.
// 5. Draw. The leader picks a span by its kept weight, reads it again and picks a column. With a
//    shortlist it picks from that. The thread that holds the column stores the outputs.
//
// Every branch around a barrier tests values that are the same in all the threads that it joins.
#include "backends/gpu/kernels.h"
#include "backends/gpu/launch.cuh"
#include "backends/gpu/sampler/nucleus.cuh"
#include "backends/gpu/sampler/shortlist.cuh"

namespace rollmark::gpu {
namespace {

/// What the phases after the scan need. It is kept in shared memory, since registers would spill.
template <class T, bool kCapped>
struct Task {
  ScannedRow<T, kCapped> in;
  SampleRow settings;
  double uniform;
  int64_t index;
};

ROLLMARK_DEVICE bool uses_shortlist(const SampleRow& settings) {
  return !settings.greedy && settings.top_k > 0 && settings.top_k <= kMaxShortlistedK;
}

/// A soft cap needs one too: it gives logits of -inf a weight in the scan's sums, and they must not
/// be drawn.
template <bool kCapped>
ROLLMARK_DEVICE bool needs_threshold(const SampleRow& settings) {
  return !settings.greedy &&
         (settings.top_k > 0 || settings.top_p < 1 || settings.min_p > 0 || kCapped);
}

template <class T, bool kCapped>
ROLLMARK_DEVICE float min_p_threshold(const Task<T, kCapped>& task) {
  if (task.settings.min_p == 0) return -kLargestFloat;
  const auto [inverse_temperature, softcap] = task.in.softmax;
  return lowest_logit_with_share(task.settings.min_p, task.in.whole.max, inverse_temperature,
                                 softcap);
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
/// logits.
template <class T, bool kCapped>
ROLLMARK_DEVICE float filter(const Task<T, kCapped>& task, float threshold) {
  const ScannedRow<T, kCapped>& in = task.in;
  const SampleRow& settings = task.settings;
  if (settings.top_k > 0) threshold = lowest_within(in, threshold, Quota::top_k(settings.top_k));
  float sum = in.whole.sum;
  if (settings.top_p < 1 && (settings.top_k > 0 || kCapped)) {
    keep_from(in, threshold);
    sum = in.merged().sum;
  }
  threshold = fmaxf(threshold, min_p_threshold(task));
  if (settings.top_p < 1) {
    threshold = fmaxf(threshold, top_p_bound(task, sum));
    if (settings.top_k == 0) {
      const float cut = keep_nucleus(in, threshold, sum, settings.top_p);
      if (!isnan(cut)) return cut;
    }
    threshold = lowest_within(in, threshold, Quota::top_p(settings.top_p, sum));
  }
  keep_from(in, threshold);
  return threshold;
}

template <class T, bool kCapped>
ROLLMARK_DEVICE Draw draw(const Task<T, kCapped>& task) {
  const ScannedRow<T, kCapped>& in = task.in;
  const SampleRow& settings = task.settings;
  float threshold = settings.greedy ? in.whole.max : -kLargestFloat;
  if (uses_shortlist(settings)) {
    const SliceMaxima maxima{in.spans.count * kLanes};
    threshold = shortlist_threshold(maxima, static_cast<int>(settings.top_k), in.whole.max);
    if (const int listed = fill_shortlist(in, maxima, threshold); listed <= Shortlist::kSize) {
      return draw_from_shortlist(listed, in.softmax, settings, min_p_threshold(task), task.uniform);
    }
  }
  if (needs_threshold<kCapped>(settings)) threshold = filter(task, threshold);
  return in.team.leads() ? draw_from(in, threshold, task.uniform) : Draw{-1};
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

/// All that follows the scan.
template <class T, bool kCapped>
ROLLMARK_DEVICE void finish(const SampleArgs& args, Task<T, kCapped>& task) {
  if (warp_index() == 0) {
    const Partial whole = task.in.merged();
    if (lane_index() == 0) task.in.whole = {whole.max, whole.sum};
  }
  __syncthreads();
  if (!task.settings.valid || !isfinite(task.in.whole.max) || isnan(task.in.whole.sum)) {
    if (task.in.team.leads() && threadIdx.x == 0) args.store_failure(task.index);
    return;
  }
  const Draw drawn = draw(task);
  if (drawn.column < 0) return;

  const float inverse_temperature = task.settings.inverse_temperature;
  RowSummary summary = task.in.softmax.summary(task.in.whole, drawn.logit);
  const float unfiltered = logp_of(summary, inverse_temperature);
  if (needs_threshold<kCapped>(task.settings)) summary.sum = drawn.kept_sum;
  args.store(task.index, drawn.column,
             task.settings.greedy ? 0 : logp_of(summary, inverse_temperature), unfiltered);
}

template <class T, bool kCapped>
__global__ void __launch_bounds__(kSamplerThreads, kMaxThreads / kSamplerThreads)
    sample_kernel(ROLLMARK_ARGUMENT SampleArgs args, Spans<T> spans, int64_t first_row) {
  __shared__ Task<T, kCapped> task;

  const Team team = Team::announce(ScannedRow<T, kCapped>::expected_bytes(spans));
  const int64_t index = first_row + blockIdx.x;
  const auto row = Row<T>::of(args.logits, index, args.columns);
  row.prefetch_tile(spans.first_tile(team.warp()));
  const Softmax<kCapped> softmax{args.row(index).inverse_temperature, args.softcap};
  const ScannedRow<T, kCapped> in{row, spans, softmax, team};
  // The last warp has the fewest spans to scan, and so the most time.
  if (threadIdx.x == kSamplerThreads - 1) prepare(args, index, in, task);
  team.meet();
  in.scan();
  if (task.in.team.leads() || task.in.team.size > 1) finish(args, task);
}

}  // namespace

void sample(const SampleArgs& args, const Chip& chip, void* stream) {
  with_element_type(args.logits.rows.dtype, [&]<class T>(T) {
    const Spans<T> spans(static_cast<int>(args.columns));
    launch("sample", args.softcap > 0 ? sample_kernel<T, true> : sample_kernel<T, false>, args.rows,
           sampler_shape(args.rows, spans.count, chip), stream, args, spans);
  });
}

}  // namespace rollmark::gpu
