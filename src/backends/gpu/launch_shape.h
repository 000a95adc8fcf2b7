// How rows are spread over the chip. The choice changes the speed of a kernel, never its bits.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace rollmark::gpu {

inline constexpr int kMaxTeam = 8;
inline constexpr int kMaxThreads = 1024;
inline constexpr int kTeamBlockThreads = 512;
/// Fixed, because the sampler's choice of path for a row depends on it.
inline constexpr int kSamplerThreads = kTeamBlockThreads;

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

/// The largest power of two that is at most `wanted`, within the limits.
inline int power_of_two(int64_t wanted, int least, int most) {
  return static_cast<int>(
      std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(wanted, least, most))));
}

/// As many blocks as leave a processor to each, while every warp still has a span.
inline int team_for(int64_t blocks_per_row, int64_t spans, const Chip& chip) {
  const int warps = kTeamBlockThreads / chip.lanes;
  return power_of_two(std::min(blocks_per_row, (spans + warps - 1) / warps), 1, chip.largest_team);
}

inline LaunchShape logp_shape(int64_t rows, int64_t spans, const Chip& chip) {
  const int team = team_for(chip.processors / rows, spans, chip);
  if (team > 1) return {kTeamBlockThreads / chip.lanes, team};
  const int most = kMaxThreads / chip.lanes;
  if (rows <= chip.processors) return {power_of_two(spans, 1, most)};
  // Enough warps to keep memory busy; beyond that, enough spans each to pay for a warp's start.
  const int64_t filling = int64_t{most} / 2 * chip.processors / rows;
  return {power_of_two(std::min(spans, std::max<int64_t>({filling, spans / 12, 2})), 1, most / 2)};
}

inline LaunchShape sampler_shape(int64_t rows, int64_t spans, const Chip& chip) {
  // Two blocks fit a processor, but only pairs are sure to find all those places at once.
  const int64_t blocks = rows > chip.processors ? 1 : std::max<int64_t>(chip.processors / rows, 2);
  return {kSamplerThreads / chip.lanes, team_for(blocks, spans, chip)};
}

}  // namespace rollmark::gpu
