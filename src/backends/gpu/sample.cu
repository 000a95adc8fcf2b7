// The sampler. Every filter keeps the logits from some value up, so the work is to find that
// threshold, and then to draw among what it keeps. A row belongs to a team: one block, or a cluster
// of blocks that reach each other's shared memory. Block 0 is its leader.
//
// 1. Start. Each block announces itself, and one of its threads puts the row's settings in `task`.
//    `meet` then waits until every block runs, since only then does its shared memory exist.
// 2. Scan (scanned_row.cuh). The warps share the row's spans. They send each span's maximum and sum
//    to every block, and each lane's maximum to the leader. A block barrier publishes `task` and
//    the block's own writes, and `receive` waits for those of the other blocks.
//    For linear_sample the head has these already, and each block loads them (summarised_row.cuh).
// 3. Merge. One warp adds the spans up, and a block barrier publishes the sum. Unless a filter will
//    read the whole row again, the other blocks have left by now, and the leader is a team of one.
// 4. Threshold, by the first of these that applies and succeeds:
//    - a small top-k: the leader lists and sorts the few largest logits (shortlist.cuh);
//    - a larger top-k, or top-p alone: one pass lists the logits around a guess (band.cuh);
//    - min-p alone: a formula;
//    - otherwise, histograms of the whole row (threshold.cuh).
//    A pass over the row ends in a team barrier, after which its results may be read. No block may
//    leave while another can still touch its shared memory.
// 5. Draw. The leader picks a span by its kept weight, reads it again and picks a column. With a
//    shortlist it picks from that. The thread that holds the column stores the outputs.
//
// With max_support or top_n, the kernel of sample_ranked.cu runs in place of this one.
//
// Every branch around a barrier tests values that are the same in all the threads that it joins.
#include "backends/gpu/kernels.h"
#include "backends/gpu/launch.cuh"
#include "backends/gpu/sampler/task.cuh"

namespace rollmark::gpu {
namespace {

template <class T, bool kCapped>
ROLLMARK_DEVICE Draw draw(const Task<T, kCapped>& task) {
  const ScannedRow<T, kCapped>& in = task.in;
  const SampleRow& settings = task.settings;
  float threshold = settings.greedy ? in.whole.max : -kLargestFloat;
  if (uses_shortlist(settings)) {
    const SliceMaxima maxima(in.spans.count);
    threshold = shortlist_threshold(in, maxima, settings.top_k);
    if (const int listed = fill_shortlist(in, maxima, threshold); listed <= Shortlist::kSize) {
      threshold = in.min_p_threshold(settings.min_p);
      sort_shortlist(listed, [](int, Candidate) {});
      return draw_from_shortlist(listed, in.softmax, settings, threshold, task.uniform);
    }
    fill_gaps(in);
  }
  if (needs_threshold<kCapped>(settings)) threshold = filter<false>(task, threshold);
  return in.team.leads() ? draw_from(in, threshold, task.uniform) : Draw{-1};
}

template <class T, bool kCapped>
__global__ void __launch_bounds__(kSamplerThreads, kMaxThreads / kSamplerThreads)
    sample_kernel(ROLLMARK_ARGUMENT SampleArgs args, Spans<T> spans, int64_t first_row) {
  __shared__ Task<T, kCapped> task;

  if (!scan_row(args, spans, first_row, task)) return;
  if (!merge_row(args, task)) {
    if (task.in.team.leads() && threadIdx.x == 0) args.store_failure(task.index);
    return;
  }
  const Draw drawn = draw(task);
  if (drawn.column >= 0) store_draw(args, task, drawn, needs_threshold<kCapped>(task.settings));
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
