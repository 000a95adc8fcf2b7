#pragma once

#include "backends/gpu/sampler/pick.cuh"

namespace rollmark::gpu {

/// A count of tokens, or their mass in fixed point.
using Amount = unsigned long long;

/// Called by a whole warp, with amounts under 2^52.
ROLLMARK_DEVICE Amount warp_total(Amount amount) {
  constexpr int kHalf = 26;
  return (Amount{warp_count(amount >> kHalf)} << kHalf) + warp_count(amount % (1U << kHalf));
}

/// Rounds min(value, most). Adding 1.5 * 2^23 leaves the integer in the float's low bits, which is
/// faster than a conversion. A value under -0.5 comes out negative, or else far above `most`.
ROLLMARK_DEVICE int nearest_integer(float value, float most) {
  return __float_as_uint(fminf(value, most) + 0x1.8p23F) - __float_as_uint(0x1.8p23F);
}

struct BinChoice {
  int bin;
  Amount rest;   ///< What is left of the target after the bins before.
  bool all_fit;  ///< The whole histogram is within the target.
};

/// Bin 0 holds the largest logits.
struct Histogram {
  static constexpr int kGroups = 32;
  static constexpr int kBins = kGroups * kGroups;

  // The two halves of each bin. Shared memory adds 32 bits at a time, and few additions carry.
  unsigned lower[kBins + kLanes];
  unsigned upper[kBins + kLanes];
  Amount groups[kGroups];

  ROLLMARK_DEVICE void clear() {
#pragma unroll
    for (int i = 0; i < kBins; i += kSamplerThreads)
      lower[i + threadIdx.x] = upper[i + threadIdx.x] = 0;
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

  /// Adds each logit's amount to its bin.
  template <class Logits, class Bin, class Weigh>
  ROLLMARK_DEVICE void add(const Logits& logits, Bin bin_of, Weigh amount) {
    int bins[Logits::kSize];
    Amount amounts[Logits::kSize];
#pragma unroll
    for (int i = 0; i < Logits::kSize; ++i) {
      bins[i] = bin_of(logits[i]);
      amounts[i] = amount(logits[i]);
    }
    add(bins, amounts);
  }

  ROLLMARK_DEVICE Amount operator[](int bin) const { return Amount{upper[bin]} << 32 | lower[bin]; }

  ROLLMARK_DEVICE void sum_groups() {
    __syncthreads();
#pragma unroll
    for (int first = 0; first < kGroups; first += kSamplerWarps) {
      const int group = first + warp_index();
      const Amount sum =
          warp_total(lane_index() < kGroups ? (*this)[group * kGroups + lane_index()] : 0);
      if (lane_index() == 0) groups[group] = sum;
    }
  }

  /// The last bin that is not empty and has at most `target` before it, in the sum of the team's
  /// histograms. Called by a whole warp.
  ROLLMARK_DEVICE BinChoice pick(const Team& team, Amount target) {
    const auto over_team = [&](auto read) {
      Amount sum = 0;
#pragma unroll
      for (int block = 0; block < kMaxTeam; ++block) {
        // With no branch around the reads, their latencies overlap.
        const Amount part = read(team.in_block(min(block, team.size - 1), *this));
        sum += block < team.size && lane_index() < kGroups ? part : 0;
      }
      return sum;
    };
    const Amount in_group =
        over_team([](const Histogram& of) { return of.groups[lane_index() % kGroups]; });
    const Amount running = running_sum(in_group);
    const LaneChoice<Amount> group = pick_lane(in_group, running, target);
    const int first = group.lane * kGroups;
    const Amount in_bin =
        over_team([&](const Histogram& of) { return of[first + lane_index() % kGroups]; });
    const LaneChoice<Amount> bin = pick_lane(in_bin, running_sum(in_bin), group.rest);
    return {first + bin.lane, bin.rest, from_lane(running, kLanes - 1) <= target};
  }
};

static __shared__ Histogram histogram;

}  // namespace rollmark::gpu
