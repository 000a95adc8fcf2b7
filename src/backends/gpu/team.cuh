// The threads that work on one row: lanes, warps, and the team of blocks.
#pragma once

#include "backends/gpu/vendor.cuh"

namespace rollmark::gpu {

ROLLMARK_DEVICE int lane_index() { return threadIdx.x % kLanes; }
ROLLMARK_DEVICE int warp_index() { return threadIdx.x / kLanes; }

/// An integer that orders as the float does, with -0 equal to +0.
ROLLMARK_DEVICE int ordinal_of(float value) {
  const int bits = __float_as_int(value);
  return bits < 0 ? -(bits & INT32_MAX) : bits;
}
ROLLMARK_DEVICE float value_of(int ordinal) {
  return __int_as_float(ordinal < 0 ? -ordinal | INT32_MIN : ordinal);
}

ROLLMARK_DEVICE float warp_max(float value) { return value_of(warp_max(ordinal_of(value))); }

/// Over the warp, or over each group of kWidth lanes. Every lane gets the same bits.
template <int kWidth = kLanes, class T>
ROLLMARK_DEVICE T warp_sum(T value) {
#pragma unroll
  for (int bits = kWidth / 2; bits > 0; bits /= 2) value += from_lane_xor(value, bits);
  return value;
}

/// The sum over this lane and those before it.
template <class T>
ROLLMARK_DEVICE T running_sum(T value) {
#pragma unroll
  for (int distance = 1; distance < kLanes; distance *= 2) {
    const T below = from_lane_below(value, distance);
    if (lane_index() >= distance) value += below;
  }
  return value;
}

struct Team {
  int size;
  int rank;

  /// A block's shared memory exists only once the block runs, so each announces itself, and all
  /// call `meet` before touching another's. Slow loads can go between the two.
  /// `expected_bytes` is what the team will `send` to this block.
  ROLLMARK_DEVICE static Team announce(int expected_bytes) {
    const Team team{static_cast<int>(gridDim.y), static_cast<int>(blockIdx.y)};
    if (team.size == 1) return team;
    if (threadIdx.x == 0) cluster_expect(expected_bytes);
    cluster_announce();
    return team;
  }
  /// Waits until all have announced themselves, or have arrived.
  ROLLMARK_DEVICE void meet() const {
    if (size > 1) cluster_wait();
  }

  ROLLMARK_DEVICE bool leads() const { return rank == 0; }
  /// The leader's warps come last, since the last may be left without a share of the row.
  ROLLMARK_DEVICE int warp() const {
    return (size - 1 - rank) * (blockDim.x / kLanes) + warp_index();
  }
  ROLLMARK_DEVICE int warps() const { return size * (blockDim.x / kLanes); }

  /// Stores a word in a block's copy of a shared variable. Unlike `sync`, it needs no fence.
  template <class Word>
  ROLLMARK_DEVICE void send(int block, Word& shared, Word value) const {
    if (size > 1) return cluster_send(&shared, block, bit_copy<uint32_t>(value));
    shared = value;
  }

  /// After __syncthreads, and once in a kernel: waits for all that is sent to this block.
  ROLLMARK_DEVICE void receive() const {
    if (size > 1) cluster_receive();
  }

  ROLLMARK_DEVICE void sync() const {
    if (size == 1) return __syncthreads();
    cluster_arrive();
    cluster_wait();
  }

  /// The first half of a barrier, and `meet` the second. Cheaper than `sync`, and enough where this
  /// block has written to its own shared memory only. Even the last needs its `meet`: racecheck can
  /// hang on a block that leaves without it.
  ROLLMARK_DEVICE void arrive() const {
    if (size > 1) cluster_arrive_with_own_writes();
  }

  ROLLMARK_DEVICE void sync_own_writes() const {
    __syncthreads();
    arrive();
    meet();
  }

  /// The same shared variable in another block.
  template <class T>
  ROLLMARK_DEVICE T& in_block(int block, T& shared) const {
    return *static_cast<T*>(cluster_map(&shared, block));
  }
};

}  // namespace rollmark::gpu
