// How rows are spread over the chip. The choice changes the speed of a kernel, never its bits.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace rollmark::gpu {

inline constexpr int kMaxTeam = 8;
inline constexpr int kMaxThreads = 1024;
#ifndef SAMPLER_THREADS
#define SAMPLER_THREADS 512
#endif
/// Fixed, because the sampler's choice of path for a row depends on it.
inline constexpr int kSamplerThreads = SAMPLER_THREADS;

struct Chip {
  int processors;
  int lanes;
  int largest_team;  ///< 1 where blocks cannot share memory.
};

/// A row is taken by `team` blocks of `warps` warps.
struct LaunchShape {
  int warps;
  int team = 1;

  bool operator==(const LaunchShape&) const = default;
};

/// The largest team that leaves room for every row at once, and has a span for each of its warps.
inline int team_for(int64_t rows, int64_t spans, int warps, int64_t block_slots, const Chip& chip) {
  const int64_t useful = std::min(block_slots / rows, (spans + warps - 1) / warps);
  return static_cast<int>(
      std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(useful, 1, chip.largest_team))));
}

inline LaunchShape logp_shape(int64_t rows, int64_t spans, const Chip& chip) {
  const int warps = static_cast<int>(std::clamp<int64_t>(spans, 1, 512 / chip.lanes));
  return {warps, team_for(rows, spans, warps, int64_t{2} * chip.processors, chip)};
}

inline LaunchShape sampler_shape(int64_t rows, int64_t spans, const Chip& chip) {
  const int warps = kSamplerThreads / chip.lanes;
  return {warps, team_for(rows, spans, warps, int64_t{2} * chip.processors, chip)};
}

}  // namespace rollmark::gpu
