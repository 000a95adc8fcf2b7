// Inverse-CDF choice among threads, each of which holds a weight.
#pragma once

#include "backends/gpu/team.cuh"

namespace rollmark::gpu {

inline constexpr int kSamplerWarps = kSamplerThreads / kLanes;

template <class Weight>
struct LaneChoice {
  int lane;
  Weight rest;  ///< What is left of the target after the lanes before.
};

/// The last lane that has weight, and at most `target` before it. Put this way, rounding can never
/// choose a lane without weight. Called by a whole warp, with the running_sum of the weights.
template <class Weight>
ROLLMARK_DEVICE LaneChoice<Weight> pick_lane(Weight weight, Weight running, Weight target) {
  const Weight previous = from_lane_below(running, 1);
  const Weight before = lane_index() > 0 ? previous : 0;
  const int lane = warp_max(weight > 0 && before <= target ? lane_index() : 0);
  return {lane, target - from_lane(before, lane)};
}

struct ThreadChoice {
  int thread;
  double rest;  ///< What is left of the target after the threads before.
  double total;
};

/// The thread at which the running weight passes `share` of the total. Called by the whole block,
/// of which only the first `count` threads may have weight.
ROLLMARK_DEVICE_COLD inline ThreadChoice pick_thread(double weight, int count, double share) {
  __shared__ double warp_weights[kSamplerWarps];
  __shared__ ThreadChoice choice;

  const bool takes_part = warp_index() * kLanes < count;
  const double running = takes_part ? running_sum(weight) : 0;
  if (lane_index() == kLanes - 1) warp_weights[warp_index()] = running;
  __syncthreads();  // Past this, every thread has also read the previous call's `choice`.
  if (takes_part) {
    // Every warp adds in the same order, so the target falls to exactly one.
    const double own = warp_weights[warp_index()];
    double before = 0;
    double total = 0;
#pragma unroll 1
    for (int first = 0; first * kLanes < count; first += 4) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (first + i == warp_index()) before = total;
        total += warp_weights[first + i];
      }
    }
    const double target = fmin(share, 1 - 0x1p-53) * total;
    if (before <= target && target < before + own) {
      const LaneChoice<double> lane = pick_lane(weight, running, target - before);
      if (lane.lane == lane_index()) choice = {static_cast<int>(threadIdx.x), lane.rest, total};
    }
  }
  __syncthreads();
  return choice;
}

}  // namespace rollmark::gpu
