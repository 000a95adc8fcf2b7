// Sorts the largest logits of a row, up to kMaxSupport of them, in the leader alone. As for a
// shortlist, the slices' maxima say which few parts of the row to read again.
#pragma once

#include "backends/gpu/sampler/shortlist.cuh"
#include "backends/gpu/sampler/threshold.cuh"

namespace rollmark::gpu {

/// The sorted logits. They borrow the histogram's memory, since a block has no more.
struct Sorted {
  static_assert(Histogram::kBins >= kMaxSupport);

  ROLLMARK_DEVICE static Candidate at(int place) {
    return {__uint_as_float(histogram.lower[place]), static_cast<int>(histogram.upper[place])};
  }
  ROLLMARK_DEVICE static void put(int place, Candidate candidate) {
    histogram.lower[place] = __float_as_uint(candidate.logit);
    histogram.upper[place] = candidate.column;
  }
};

/// Lane i gets the sum over warp i. Called by the whole block, and a barrier, like the next two.
ROLLMARK_DEVICE int warp_sums(int own) {
  __shared__ int sums[kSamplerWarps];
  const int in_warp = warp_count(own);
  if (lane_index() == 0) sums[warp_index()] = in_warp;
  __syncthreads();
  const int sum = lane_index() < kSamplerWarps ? sums[lane_index()] : 0;
  __syncthreads();
  return sum;
}

ROLLMARK_DEVICE int block_total(int own) { return warp_count(warp_sums(own)); }

struct BlockSum {
  int before;  ///< Over the threads before this one.
  int total;
};

ROLLMARK_DEVICE BlockSum block_sum(int own) {
  const int sums = warp_sums(own);
  const int earlier_warps = warp_count(lane_index() < warp_index() ? sums : 0);
  return {earlier_warps + running_sum(own) - own, static_cast<int>(warp_count(sums))};
}

/// A thread takes a vector of the listed slices at a time, and fetches its next meanwhile.
template <class T, bool kCapped>
ROLLMARK_DEVICE void list_slices(const ScannedRow<T, kCapped>& in, int count, float floor) {
  constexpr unsigned kVectors = Tile<T>::kVectors;
  const Row<T> row = in.row;
  const unsigned end = count * kVectors;
  if (threadIdx.x >= end) return;
#pragma unroll 1
  for (int tile = 0; tile < in.spans.tiles_each; ++tile) {
    const auto column = [&](unsigned i) {
      const unsigned slice = scratch.ranks.slices[i / kVectors];
      return Tile<T>::column(in.spans.first_tile(slice / kLanes) + tile, slice % kLanes,
                             i % kVectors);
    };
    int next_first = column(threadIdx.x);
    Vector<T> next = row.vector(next_first);
#pragma unroll 1
    for (unsigned i = threadIdx.x; i < end; i += kSamplerThreads) {
      const int first = next_first;
      const Vector<T> vector = next;
      if (i + kSamplerThreads < end) {
        next_first = column(i + kSamplerThreads);
        next = row.vector(next_first);
      }
      list_vector(vector, first, floor, scratch.ranks.candidates);
    }
  }
}

/// Lists the logits from `floor` up. A count above RankList::kSize means overflow.
template <class T, bool kCapped>
ROLLMARK_DEVICE int list_from(const ScannedRow<T, kCapped>& in, SliceMaxima maxima, float floor) {
  unsigned reaching = maxima.reaching(floor);
  int slot = reserve(scratch.ranked_slices, __popc(reaching));
  for (; reaching != 0 && slot < RankList::kSize; ++slot) {
    scratch.ranks.slices[slot] = SliceMaxima::slice(take_lowest(reaching));
  }
  if (threadIdx.x == 0) scratch.listed_logits = 0;
  __syncthreads();
  scratch.ranks.bins[threadIdx.x] = 0;  // For the sort, which then needs no barrier to start.
  if (scratch.ranked_slices > RankList::kSize) return scratch.ranked_slices;
  list_slices(in, scratch.ranked_slices, floor);
  __syncthreads();
  return scratch.listed_logits;
}

/// The same, from every span that reaches the floor.
template <class T, bool kCapped>
ROLLMARK_DEVICE_COLD int list_row(const ScannedRow<T, kCapped>& in, float floor) {
  __syncthreads();
  if (threadIdx.x == 0) scratch.listed_logits = 0;
  __syncthreads();
  for (int span = warp_index(); span < in.spans.count; span += kSamplerWarps) {
    if (span_partials[span].max < floor) continue;
    const int end = in.spans.end_tile(span) * Tile<T>::kColumns;
#pragma unroll 1
    for (int first = Tile<T>::column(in.spans.first_tile(span), lane_index(), 0); first < end;
         first += Tile<T>::kVectorStep) {
      list_vector(in.row.vector(first), first, floor, scratch.ranks.candidates);
    }
  }
  __syncthreads();
  return scratch.listed_logits;
}

/// Appends the first logits that equal `tie`, until `wanted` are listed. Gives the new count.
template <class T, bool kCapped>
ROLLMARK_DEVICE int list_first_ties(const ScannedRow<T, kCapped>& in, float tie, int count,
                                    int wanted) {
  static_assert(Tile<T>::kColumns % kSamplerThreads == 0);
  for (int first = 0; count < wanted && first < in.row.columns; first += kSamplerThreads) {
    if (span_partials[first / Tile<T>::kColumns / in.spans.tiles_each].max < tie) continue;
    const int column = first + threadIdx.x;
    const bool ties = in.row[column] == tie;
    const BlockSum found = block_sum(ties);
    if (ties) scratch.ranks.candidates[count + found.before] = {tie, column};
    count += found.total;
  }
  return min(count, wanted);
}

struct Listed {
  int count;
  float floor;
};

/// For when the largest logits lie close together, or many are equal: raises the floor to the last
/// of the `wanted` largest, and lists at least those.
template <class T, bool kCapped>
ROLLMARK_DEVICE_COLD Listed list_exactly(const ScannedRow<T, kCapped>& in, float floor,
                                         int wanted) {
  const float last = lowest_within(in, floor, Quota::top_k(wanted));
  const int count = list_row(in, last);
  if (count <= RankList::kSize) return {count, last};
  const int above = list_row(in, value_of(ordinal_of(last) + 1));
  return {list_first_ties(in, last, above, wanted), last};
}

/// Puts the first `wanted` of the listed candidates in Sorted. A counting sort shares them out
/// among bins of equal width in value, and each is then compared with its own bin. The bins must
/// be zero.
ROLLMARK_DEVICE void sort_listed(Listed listed, int wanted, float max) {
  const int count = listed.count;
  // A floor far below, as in a masked row, would leave all that matters in the first bin.
  constexpr float kLastBin = kSamplerThreads - 1;
  const float density = fminf(kLastBin / fminf(max - listed.floor, 128), kLargestFloat);
  const auto bin_of = [&](Candidate own) {
    return nearest_integer((max - own.logit) * density, kLastBin);
  };
  RankList& list = scratch.ranks;
  // Held in registers, so that the list can be put in the order of its bins where it lies.
  Candidate held[RankList::kSize / kSamplerThreads];
  const auto each_held = [&](auto visit) {
#pragma unroll
    for (int turn = 0; turn < RankList::kSize / kSamplerThreads; ++turn) {
      const int i = turn * kSamplerThreads + threadIdx.x;
      if (i >= count) break;
      visit(held[turn], i);
    }
  };
  each_held([&](Candidate& own, int i) {
    own = list.candidates[i];
    atomicAdd(&list.bins[bin_of(own)], 1);
  });
  __syncthreads();
  list.bins[threadIdx.x] = block_sum(list.bins[threadIdx.x]).before;
  __syncthreads();
  each_held(
      [&](Candidate own, int) { list.candidates[atomicAdd(&list.bins[bin_of(own)], 1)] = own; });
  __syncthreads();  // Each bin now holds its end.
#pragma unroll 1
  for (int i = threadIdx.x; i < count; i += kSamplerThreads) {
    const Candidate own = list.candidates[i];
    const int bin = bin_of(own);
    const int first = bin > 0 ? list.bins[bin - 1] : 0;
    if (first >= wanted) break;
    const int end = list.bins[bin];
    int place = first;
#pragma unroll 4
    for (int j = first; j < end; ++j) place += Candidate{list.candidates[j]}.outranks(own);
    if (place < wanted) Sorted::put(place, own);
  }
  __syncthreads();
}

/// Puts the `wanted` largest logits from `floor` up in Sorted, and gives how many there are. The
/// leader must be a team of one.
template <class T, bool kCapped>
ROLLMARK_DEVICE int rank_from(const ScannedRow<T, kCapped>& in, SliceMaxima maxima, float floor,
                              int wanted) {
  Listed listed{list_from(in, maxima, floor), floor};
  if (listed.count > RankList::kSize) [[unlikely]]
    listed = list_exactly(in, floor, wanted);
  sort_listed(listed, wanted, in.whole.max);
  return min(listed.count, wanted);
}

/// How many logits reach the threshold, by a pass over the row.
template <class T, bool kCapped>
ROLLMARK_DEVICE_COLD int count_from(const ScannedRow<T, kCapped>& in, float threshold) {
  int count = 0;
  each_tile(in, threshold, [&](const Tile<T>& tile, int) {
#pragma unroll
    for (int i = 0; i < Tile<T>::kSize; ++i) count = pinned(count + (tile[i] >= threshold));
  });
  return block_total(count);
}

/// Draws among the first `count` in Sorted, in that order.
template <class T, bool kCapped>
ROLLMARK_DEVICE Draw draw_from_sorted(const ScannedRow<T, kCapped>& in, int count, double uniform) {
  static_assert(kMaxSupport <= 2 * kSamplerThreads);
  const float origin = in.origin();
  const auto weight = [&](int place) {
    return place < count ? in.softmax.weight(Sorted::at(place).logit, origin) : 0;
  };
  const float first = weight(2 * threadIdx.x);
  const float second = weight(2 * threadIdx.x + 1);
  const ThreadChoice choice = pick_thread(double{first} + second, (count + 1) / 2, uniform);
  const Candidate own = Sorted::at(2 * threadIdx.x + (second > 0 && first <= choice.rest));
  return {choice.thread == threadIdx.x ? own.column : -1, own.logit,
          static_cast<float>(choice.total)};
}

}  // namespace rollmark::gpu
