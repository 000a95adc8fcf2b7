// The sampler's lists in shared memory. Only those of the team's leader are used.
#pragma once

#include "backends/common/sample_args.h"
#include "backends/gpu/softmax.cuh"

namespace rollmark::gpu {

/// For shortlist.cuh.
struct Shortlist {
  static constexpr int kSize = kSamplerThreads;

  int16_t slice_maxima[kMaxSpans * kLanes];  ///< Each a slice_ordinal.
  uint16_t slices[kSize];                    ///< Those that reach the threshold.
  Candidate candidates[kSize];
  Candidate by_column[kSize];
  float descending[kSize];
};

/// For band.cuh: the logits that lie in a band of values, and the weight of those above it.
struct BandList {
  static constexpr int kBytes = 32 << 10;
  static constexpr int kMaxTiles = 2 * kMaxSpans;

  struct alignas(4) Run {
    uint16_t first;
    uint16_t end;
  };

  float above[kMaxSpans];  ///< Relative to the span's maximum.
  Run runs[kMaxTiles];     ///< Where each tile's logits are.
  uint4 logits[kBytes / 16];
};

/// For ranking.cuh: the row's largest logits, on their way to being sorted.
struct RankList {
  static constexpr int kSize = 3 * kMaxSupport;

  Candidate candidates[kSize];
  uint16_t slices[kSize];  ///< Those to read.
  int bins[kSamplerThreads];
};

/// The counts are zeroed before the scan, which saves a barrier after it.
struct Scratch {
  int listed_slices;
  int listed_logits;
  int above_band;  ///< This and the next are counted only for the ranked outputs.
  int ranked_slices;
  union {
    Shortlist shortlist;
    BandList band;
    RankList ranks;
  };
};

static __shared__ Scratch scratch;

/// The first of `count` new places in a list.
ROLLMARK_DEVICE int reserve(int& listed, int count) {
  return count > 0 ? atomicAdd(&listed, count) : 0;
}

/// Clears the lowest bit that is set, and gives its number.
ROLLMARK_DEVICE int take_lowest(unsigned& bits) {
  const int lowest = __ffs(bits) - 1;
  bits &= bits - 1;
  return lowest;
}

}  // namespace rollmark::gpu
