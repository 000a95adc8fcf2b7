#pragma once

#include "backends/common/sample_args.h"
#include "backends/cpu/draw.h"

namespace rollmark::cpu {

/// The largest finite logits of a row or shortlist, lowest column first among equals.
class Ranking {
 public:
  /// `wanted` is from 1 to kMaxSupport. The threshold of `of` plays no part.
  Ranking(const Candidates& of, int64_t wanted);

  /// Less than `wanted` only if no more are finite.
  int64_t size() const { return size_; }
  const Candidate& operator[](int64_t place) const { return best_[place]; }

  /// Draws among the first `count`, in that order. `of` keeps them all.
  Draw draw(const Candidates& of, int64_t count, double position) const;

 private:
  std::array<Candidate, 2 * kMaxSupport + kChunk> best_;
  int64_t size_ = 0;
};

/// How many logits reach the candidates' threshold.
int64_t count_candidates(const Candidates& of);

}  // namespace rollmark::cpu
