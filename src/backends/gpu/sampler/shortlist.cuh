// The fast path for a small top-k. The slices' maxima give a threshold that at least k logits
// reach, and usually few more. Only those are read again, and the rest happens in shared memory.
#pragma once

#include "backends/common/sample_args.h"
#include "backends/gpu/sampler/scanned_row.cuh"

namespace rollmark::gpu {

inline constexpr int kMaxShortlistedK = Shortlist::kSize / 2;

/// The maxima of the slices that one thread looks after. They lie far apart, since a vocabulary's
/// likely tokens tend to lie together. In registers they outlive the band's list, which takes their
/// shared memory.
struct SliceMaxima {
  static constexpr int kEach = kMaxSpans * kLanes / kSamplerThreads;

  uint32_t pairs[kEach / 2];

  ROLLMARK_DEVICE explicit SliceMaxima(int spans) {
    const auto load = [&](int i) -> uint16_t {
      return slice(i) < spans * kLanes ? scratch.shortlist.slice_maxima[slice(i)] : INT16_MIN;
    };
#pragma unroll
    for (int i = 0; i < kEach; i += 2) pairs[i / 2] = __byte_perm(load(i), load(i + 1), 0x5410);
  }

  ROLLMARK_DEVICE static int slice(int i) { return i * kSamplerThreads + threadIdx.x; }
  ROLLMARK_DEVICE int operator[](int i) const {
    return static_cast<int16_t>(pairs[i / 2] >> i % 2 * 16);
  }

  /// Bit i is set if this thread's i-th slice may reach the threshold.
  ROLLMARK_DEVICE unsigned reaching(float threshold) const {
    unsigned bits = 0;
#pragma unroll
    for (int i = 0; i < kEach; ++i) bits |= ((*this)[i] >= coarse_ordinal(threshold)) << i;
    return bits;
  }
};

/// A value that at least k of some slices' maxima reach, and usually few more, or else the lowest
/// float. count_from(coarse ordinal) says how many do. Called by the whole block.
template <class Count>
ROLLMARK_DEVICE float value_reached_by(int k, float row_max, Count count_from) {
  // Bisection. The answer is usually near the row's maximum, so `stride` keeps the first tries
  // there.
  int low = INT16_MIN;
  int high = coarse_ordinal(row_max) + 1;
  for (int stride = 128; high - low > 1; stride = min(4 * stride, 1 << 15)) {
    const int middle = max(low + (high - low) / 2, high - stride);
    const int reached = count_from(middle);
    (reached >= k ? low : high) = middle;
    if (reached >= k && reached <= k + k / 4) break;
  }
  return fmaxf(coarse_value(low), -kLargestFloat);
}

/// A threshold that at least k logits reach. Each thread offers the kOffered largest of its maxima,
/// since a barrier can count one vote a thread for free.
template <int kOffered = 1>
ROLLMARK_DEVICE float reached_by(SliceMaxima maxima, int k, float row_max) {
  int best[kOffered];
  for (int& own : best) own = INT16_MIN;
#pragma unroll
  for (int i = 0; i < SliceMaxima::kEach; ++i) {
    const int next = maxima[i];
#pragma unroll
    for (int j = kOffered - 1; j > 0; --j) best[j] = max(best[j], min(best[j - 1], next));
    best[0] = max(best[0], next);
  }
  return value_reached_by(k, row_max, [&](int from) {
    int count = 0;
#pragma unroll
    for (const int own : best) count = pinned(count + __syncthreads_count(pinned(own) >= from));
    return count;
  });
}

/// The same for a shortlist, which must not reach under what is stored.
template <class T, bool kCapped>
ROLLMARK_DEVICE float shortlist_threshold(const ScannedRow<T, kCapped>& in, SliceMaxima maxima,
                                          int64_t top_k) {
  return fmaxf(reached_by(maxima, static_cast<int>(top_k), in.whole.max), in.stored_from());
}

/// Appends the logits from `threshold` up in a vector that starts at `first`. False if they do not
/// fit, but they are counted in `listed_logits` all the same.
template <class T, int kRoom>
ROLLMARK_DEVICE bool list_vector(const Vector<T> vector, int first, float threshold,
                                 Candidate (&candidates)[kRoom]) {
  int hits = 0;
#pragma unroll
  for (int j = 0; j < Vector<T>::kSize; ++j) hits += vector[j] >= threshold;
  int slot = reserve(scratch.listed_logits, hits);
  if (slot + hits > kRoom) return false;
#pragma unroll
  for (int j = 0; j < Vector<T>::kSize; ++j) {
    if (vector[j] >= threshold) candidates[slot++] = {vector[j], first + j};
  }
  return true;
}

/// Lists the logits from `threshold` up, in any order. A count above Shortlist::kSize means
/// overflow.
template <class T, bool kCapped>
ROLLMARK_DEVICE int fill_shortlist(const ScannedRow<T, kCapped>& in, SliceMaxima maxima,
                                   float threshold) {
  Shortlist& list = scratch.shortlist;
  unsigned reaching = maxima.reaching(threshold);
  for (int slot = reserve(scratch.listed_slices, __popc(reaching)); reaching != 0; ++slot) {
    const int slice = SliceMaxima::slice(take_lowest(reaching));
    if (slot < Shortlist::kSize) list.slices[slot] = slice;
  }
  __syncthreads();
  if (scratch.listed_slices > Shortlist::kSize) return scratch.listed_slices;

  // A thread for each vector, so that all are fetched in one round trip.
  constexpr unsigned kVectors = Tile<T>::kVectors;
  for (unsigned i = threadIdx.x; i < scratch.listed_slices * kVectors; i += kSamplerThreads) {
    const int slice = list.slices[i / kVectors];
    const int span = slice / kLanes;
    for (int tile = in.spans.first_tile(span); tile < in.spans.end_tile(span); ++tile) {
      const int first = Tile<T>::column(tile, slice % kLanes, i % kVectors);
      const Vector<T> vector = in.row.vector(first);
      if (in.is_stored(first) && !list_vector(vector, first, threshold, list.candidates)) break;
    }
  }
  __syncthreads();
  return scratch.listed_logits;
}

/// Sorts by value and by column, by counting the candidates that come before each. The list was
/// filled in an order that varies from run to run, and sums over it must not. Also calls
/// note(rank by value, candidate) once for each.
template <class Note>
ROLLMARK_DEVICE void sort_shortlist(int count, Note note) {
  constexpr int kGroup = 8;  // Lanes for each candidate.
  Shortlist& list = scratch.shortlist;
  for (int first = 0; first < count; first += kSamplerThreads / kGroup) {
    const int i = first + threadIdx.x / kGroup;
    const Candidate own = list.candidates[min(i, count - 1)];
    int places = 0;  // The rank by value in the upper 16 bits, and by column in the lower.
#pragma unroll 2
    for (int j = threadIdx.x % kGroup; j < count; j += kGroup) {
      const Candidate other = list.candidates[j];
      const bool left = other.column < own.column;
      places += (other.logit > own.logit || (other.logit == own.logit && left)) << 16 | left;
    }
    places = warp_sum<kGroup>(places);
    if (i >= count || threadIdx.x % kGroup > 0) continue;
    list.descending[places >> 16] = own.logit;
    list.by_column[places & 0xFFFF] = own;
    note(places >> 16, own);
  }
  __syncthreads();
}

/// Filters and draws among the sorted candidates. Raises `threshold` from min-p's to the last one.
template <bool kCapped>
ROLLMARK_DEVICE Draw draw_from_shortlist(int count, const Softmax<kCapped>& softmax,
                                         const SampleRow& settings, float& threshold,
                                         double uniform) {
  const float* descending = scratch.shortlist.descending;
  const bool listed = threadIdx.x < count;
  const float origin = softmax.origin(descending[0]);
  float cut = descending[min(static_cast<int>(settings.top_k), count) - 1];
  const auto weight = [&](float logit) -> double {
    return logit >= cut ? softmax.weight(logit, origin) : 0;
  };
  if (settings.top_p < 1) {
    // Just under p: a token with exactly p above it is dropped.
    const double share = settings.top_p * (1 - 0x1p-50);
    cut =
        descending[pick_thread(listed ? weight(descending[threadIdx.x]) : 0, count, share).thread];
  }
  threshold = cut = fmaxf(cut, threshold);
  const Candidate own =
      listed ? scratch.shortlist.by_column[threadIdx.x] : Candidate{-kInfinity, -1};
  const ThreadChoice choice = pick_thread(weight(own.logit), count, uniform);
  return {choice.thread == threadIdx.x ? own.column : -1, own.logit,
          static_cast<float>(choice.total)};
}

}  // namespace rollmark::gpu
