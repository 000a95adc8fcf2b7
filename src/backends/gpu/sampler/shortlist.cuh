// The fast path for a small top-k. The strands' maxima give a floor that at least k logits reach,
// and usually few more. Only those are read again, and the rest happens in shared memory.
#pragma once

#include "backends/common/sample_args.h"
#include "backends/gpu/sampler/scanned_row.cuh"

namespace rollmark::gpu {

inline constexpr int kShortlistSize = kSamplerThreads;
inline constexpr int kMaxShortlistedK = kShortlistSize / 2;

struct Candidate {
  float logit;
  int column;
};

static __shared__ Candidate candidates[kShortlistSize];

/// The k-th largest of the threads' best strands, bit by bit.
ROLLMARK_DEVICE float shortlist_floor(int strands, int k) {
  int best = INT16_MIN;
  for (int i = threadIdx.x; i < strands; i += kSamplerThreads) best = max(best, strand_maxima[i]);
  int floor = INT16_MIN;
  for (int step = 1 << 15; step > 0; step /= 2) {
    if (__syncthreads_count(best >= floor + step) >= k) floor += step;
  }
  return value_of(max(floor * (1 << 16), ordinal_of(-kLargestFloat)));
}

/// Lists the logits from `floor` up, in any order. A count above kShortlistSize means overflow.
template <class T, bool kCapped>
ROLLMARK_DEVICE int fill_shortlist(const ScannedRow<T, kCapped>& in, float floor) {
  __shared__ uint16_t strands[kShortlistSize];
  __shared__ int strand_count;
  __shared__ int candidate_count;

  if (threadIdx.x == 0) strand_count = candidate_count = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < in.spans.count * kLanes; i += kSamplerThreads) {
    if (strand_maxima[i] < coarse_ordinal(floor)) continue;
    const int slot = atomicAdd(&strand_count, 1);
    if (slot < kShortlistSize) strands[slot] = i;
  }
  __syncthreads();
  if (strand_count > kShortlistSize) return strand_count;

  // A thread for each vector, so that all are fetched in one round trip.
  constexpr int kVectors = Tile<T>::kVectors;
  const int vectors_each = in.spans.tiles_each * kVectors;
  for (int i = threadIdx.x; i < strand_count * vectors_each; i += kSamplerThreads) {
    const int strand = strands[i / vectors_each];
    const int tile = in.spans.first_tile(strand / kLanes) + i % vectors_each / kVectors;
    const int first = Tile<T>::column(tile, strand % kLanes, i % kVectors);
    const Vector<T> vector = in.row.gather(first);
#pragma unroll
    for (int j = 0; j < Vector<T>::kSize; ++j) {
      if (vector[j] < floor) continue;
      const int slot = atomicAdd(&candidate_count, 1);
      if (slot < kShortlistSize) candidates[slot] = {vector[j], first + j};
    }
  }
  __syncthreads();
  return candidate_count;
}

/// Filters and draws among the candidates. `floor` is min-p's.
template <bool kCapped>
ROLLMARK_DEVICE Draw draw_from_shortlist(int count, const Softmax<kCapped>& softmax,
                                         const SampleRow& settings, float floor, double uniform) {
  __shared__ float descending[kShortlistSize];
  __shared__ Candidate by_column[kShortlistSize];

  // Sorting by counting also undoes the chance order of the list, so that sums repeat exactly.
  for (int i = warp_index(); i < count; i += kSamplerWarps) {
    const Candidate own = candidates[i];
    int places = 0;  // By value in the upper half, by column in the lower.
    for (int j = lane_index(); j < count; j += kLanes) {
      const Candidate other = candidates[j];
      const bool left = other.column < own.column;
      places += (other.logit > own.logit || (other.logit == own.logit && left)) << 16 | left;
    }
    places = warp_sum(places);
    if (lane_index() > 0) continue;
    descending[places >> 16] = own.logit;
    by_column[places & 0xFFFF] = own;
  }
  __syncthreads();

  const bool listed = threadIdx.x < count;
  const float origin = softmax.origin(descending[0]);
  float cut = descending[min(static_cast<int>(settings.top_k), count) - 1];
  const auto weight = [&](float logit) -> double {
    return logit >= cut ? softmax.weight(logit, origin) : 0;
  };
  if (settings.top_p < 1) {
    // Just under p: a token with exactly p above it is dropped.
    const double share = settings.top_p * (1 - 0x1p-50);
    cut = descending[pick_thread(listed ? weight(descending[threadIdx.x]) : 0, share).thread];
  }
  cut = fmaxf(cut, floor);
  const Candidate own = listed ? by_column[threadIdx.x] : Candidate{-kInfinity, -1};
  const ThreadChoice choice = pick_thread(weight(own.logit), uniform);
  return {choice.thread == threadIdx.x ? own.column : -1, own.logit,
          static_cast<float>(choice.total)};
}

}  // namespace rollmark::gpu
