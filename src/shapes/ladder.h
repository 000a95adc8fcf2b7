#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace rollmark {

/// A model's dimensions are never scaled. Only these move, so a case means the same on any card.
inline constexpr std::array<int64_t, 6> kTokenLadder{16, 128, 1024, 4096, 16384, 65536};
inline constexpr std::array<int64_t, 6> kDecodeLadder{1, 8, 32, 128, 256, 1024};

/// How many rungs of each ladder a CPU takes by default.
inline constexpr size_t kLowRungs = 3;

/// The rows of one call.
struct Extent {
  int64_t batch;
  int64_t seq_len;

  bool operator==(const Extent&) const = default;
};

/// Exactly `tokens` rows, in the longest equal sequences of at most 512.
constexpr Extent split_tokens(int64_t tokens) {
  int64_t seq_len = std::min<int64_t>(tokens, 512);
  while (tokens % seq_len != 0) --seq_len;
  return {.batch = tokens / seq_len, .seq_len = seq_len};
}

}  // namespace rollmark
