#pragma once

#include "backends/gpu/sampler/pick.cuh"

namespace rollmark::gpu {

/// A count of tokens, or their mass in fixed point.
using Amount = unsigned long long;

/// Bin 0 holds the largest logits.
struct Histogram {
  static constexpr int kGroups = 32;
  static constexpr int kBins = kGroups * kGroups;

  // Shared memory adds 32 bits at a time, and few additions need the upper word.
  unsigned lower[kBins + kLanes];
  unsigned upper[kBins + kLanes];
  Amount groups[kGroups];

  ROLLMARK_DEVICE void clear() {
    for (int i = threadIdx.x; i < kBins; i += kSamplerThreads) lower[i] = upper[i] = 0;
    __syncthreads();
  }

  /// A bin of this lane's own that nothing reads. Adding there is faster than a branch.
  ROLLMARK_DEVICE static int waste_bin() { return kBins + lane_index(); }

  /// Several at once, so that their latencies overlap.
  template <int kCount>
  ROLLMARK_DEVICE void add(const int (&bins)[kCount], const Amount (&amounts)[kCount]) {
    unsigned before[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      before[i] = atomicAdd(&lower[bins[i]], static_cast<unsigned>(amounts[i]));
    }
    unsigned carries[kCount];
    unsigned any = 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) any |= carries[i] = (amounts[i] + before[i]) >> 32;
    if (any == 0) return;
#pragma unroll
    for (int i = 0; i < kCount; ++i) atomicAdd(&upper[bins[i]], carries[i]);
  }

  ROLLMARK_DEVICE Amount operator[](int bin) const { return Amount{upper[bin]} << 32 | lower[bin]; }

  ROLLMARK_DEVICE void sum_groups() {
    __syncthreads();
    for (int group = warp_index(); group < kGroups; group += kSamplerWarps) {
      const Amount sum =
          warp_sum(lane_index() < kGroups ? (*this)[group * kGroups + lane_index()] : 0);
      if (lane_index() == 0) groups[group] = sum;
    }
  }

  /// The last bin in use with at most `target` above it, over the team's histograms. One warp.
  ROLLMARK_DEVICE LaneChoice<Amount> pick(const Team& team, Amount target) {
    const auto over_team = [&](auto read) {
      Amount sum = 0;
#pragma unroll
      for (int block = 0; block < kMaxTeam; ++block) {
        // Read in any case, so that the trips to the other blocks overlap.
        const Amount part = read(team.in_block(min(block, team.size - 1), *this));
        sum += block < team.size && lane_index() < kGroups ? part : 0;
      }
      return sum;
    };
    const LaneChoice<Amount> group = pick_lane(
        over_team([](const Histogram& of) { return of.groups[lane_index() % kGroups]; }), target);
    const int first = group.lane * kGroups;
    const LaneChoice<Amount> bin = pick_lane(
        over_team([&](const Histogram& of) { return of[first + lane_index() % kGroups]; }),
        group.rest);
    return {first + bin.lane, bin.rest};
  }
};

static __shared__ Histogram histogram;

}  // namespace rollmark::gpu
