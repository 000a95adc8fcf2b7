// Guesses from a sample of the row where a filter will cut it. Every block of the team reads the
// same sample, and so makes the same guess.
#pragma once

#include "backends/gpu/sampler/histogram.cuh"
#include "backends/gpu/sampler/shortlist.cuh"

namespace rollmark::gpu {

/// The values from `low` up to, but not including, `high`.
struct Band {
  float low;
  float high;
};

/// One vector in this many is read. The list holds fewer float32 logits, so they need a narrower
/// band, and for that a larger sample.
template <class T>
inline constexpr int kSparsity = 64 / sizeof(T);

/// Visits this thread's share of the sample.
template <class T, class Visit>
ROLLMARK_DEVICE void each_sampled(const Row<T>& row, Visit visit) {
  constexpr int kStep = kSparsity<T> * Vector<T>::kSize;
#pragma unroll 1
  for (int first = threadIdx.x * kStep; first < row.columns; first += kSamplerThreads * kStep) {
    const Vector<T> logits = row.vector(first);
#pragma unroll
    for (int i = 0; i < Vector<T>::kSize; ++i) visit(logits[i]);
  }
}

/// A band with no upper end that very likely holds the k largest logits.
template <class T, bool kCapped>
ROLLMARK_DEVICE Band guess_top_k(const ScannedRow<T, kCapped>& in, int k) {
  float largest = -kInfinity;
  each_sampled(in.row, [&](float logit) { largest = fmaxf(largest, logit); });
  const int own = slice_ordinal(largest);
  // The sample holds about so many of the k, and seldom three standard deviations more.
  const float expected = static_cast<float>(k) / kSparsity<T>;
  const int most = static_cast<int>(expected + 3 * expected * rsqrtf(expected)) + 3;
  const auto count_from = [&](int from) { return __syncthreads_count(own >= from); };
  return {value_reached_by(most, in.whole.max, count_from), kInfinity};
}

/// A band of values from `threshold` up that very likely holds top-p's cut, under which the logits
/// weigh `tail`. The sample weighs the tail, which is made of many small terms, and not the head,
/// where one token can outweigh all others.
template <class T, bool kCapped>
ROLLMARK_DEVICE Band guess_top_p(const ScannedRow<T, kCapped>& in, float threshold, float tail) {
  constexpr int kBins = kSamplerThreads;
  constexpr float kTail = 0x1p19F;  // The weight `tail`, in the bins' fixed point.
  __shared__ int first_kept;
  unsigned* bins = histogram.lower;  // The histogram is not in use yet.
  unsigned* warp_sums = histogram.upper;

  const Softmax<kCapped> softmax = in.softmax;
  const float origin = in.origin();
  const float unit = __fdividef(kTail * kSparsity<T>, tail);
  const float width = (in.whole.max - threshold) / kBins;
  const float density = __fdividef(1, width);
  // Most of a peaked row lies under the threshold. Additions to one bin wait for each other, so
  // each lane has its own bin for those logits.
  const unsigned under_threshold = kBins + lane_index();
  bins[threadIdx.x] = 0;
  if (warp_index() == 0) bins[under_threshold] = 0;
  if (threadIdx.x == 0) first_kept = kBins;
  __syncthreads();
  each_sampled(in.row, [&](float logit) {
    const float weight = kCapped && logit == -kInfinity ? 0 : softmax.weight(logit, origin);
    const int bin = nearest_integer(fmaf(logit - threshold, density, -0.5F), kBins - 1);
    // Clamping a term keeps the sums within 32 bits. It does no harm: the `margin` of a bin with
    // such heavy terms exceeds kTail, so that bin never counts as dropped.
    atomicAdd(&bins[min(static_cast<unsigned>(bin), under_threshold)],
              nearest_integer(weight * unit, kTail / 8));
  });
  __syncthreads();

  unsigned below = running_sum(bins[threadIdx.x]);
  if (lane_index() == kLanes - 1) warp_sums[warp_index()] = below;
  __syncthreads();
  below += warp_count(bins[under_threshold] +
                      (lane_index() < warp_index() ? warp_sums[lane_index()] : 0));

  // `below` estimates the weight up to this thread's bin. The bin is surely dropped if that is
  // short of the tail by more than the sampling error, and those above it are surely kept if it is
  // over by as much. With terms of at most `largest`, the variance is under `largest` times the
  // sum. A sum of few terms is far from normal, so the margin also allows for kSpareTerms more of
  // them.
  constexpr float kDeviations = 2.5F;
  constexpr float kSpareTerms = 8;
  const auto edge = [&](int bin) { return fmaxf(fmaf(bin, width, threshold), threshold); };
  const float largest = softmax.weight(edge(threadIdx.x + 1), origin) * unit;
  const float deviation = largest * rsqrtf(fmaxf(largest, 1) / kTail);
  const float margin = fmaf(kDeviations, deviation, kSpareTerms * largest);
  if (below > kTail + margin) atomicMin(&first_kept, threadIdx.x + 1);
  const int dropped = __syncthreads_count(below < kTail - margin);
  return {edge(dropped), first_kept < kBins ? edge(first_kept) : kInfinity};
}

}  // namespace rollmark::gpu
