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
/// choose a lane without weight. Called by a whole warp, of which some lane has weight.
template <class Weight>
ROLLMARK_DEVICE LaneChoice<Weight> pick_lane(Weight weight, Weight target) {
  Weight running = weight;
#pragma unroll
  for (int distance = 1; distance < kLanes; distance *= 2) {
    const Weight below = from_lane_below(running, distance);
    if (lane_index() >= distance) running += below;
  }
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

/// The thread at which the running weight passes `share` of the total. Called by the whole block.
ROLLMARK_DEVICE_COLD inline ThreadChoice pick_thread(double weight, double share) {
  __shared__ double warp_weights[kSamplerWarps];
  __shared__ ThreadChoice choice;

  const double own = warp_sum(weight);
  if (lane_index() == 0) warp_weights[warp_index()] = own;
  __syncthreads();  // Also: everybody has read the previous call's choice.
  if (own > 0) {
    const double theirs = lane_index() < kSamplerWarps ? warp_weights[lane_index()] : 0;
    const double total = warp_sum(theirs);
    const LaneChoice<double> warp = pick_lane(theirs, share * total);
    if (warp.lane == warp_index()) {
      const LaneChoice<double> lane = pick_lane(weight, warp.rest);
      if (lane.lane == lane_index()) choice = {static_cast<int>(threadIdx.x), lane.rest, total};
    }
  }
  __syncthreads();
  return choice;
}

}  // namespace rollmark::gpu
