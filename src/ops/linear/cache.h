#pragma once

#include "ops/linear/job.h"

namespace rollmark::linear {

/// A LinearCache, checked and laid out. Both passes derive the same layout from its sizes.
///
/// The lent chunk lies at the end of the weight's gradient, with a gap before it. The backward pass
/// writes the gradient from the start, so each piece lands on exponentials that are already spent.
struct Cache {
  /// Only the first `columns` of the vocabulary count.
  Cache(const Job& job, const LinearCache& given, int64_t columns);

  /// The columns that the two chunks hold.
  int64_t end() const { return own.first + own.count; }
  /// Where a piece of the gradient that starts at `first` must end, to spare its own exponentials.
  int64_t end_of_piece(int64_t first) const;

  CacheShape shape;
  float* complement = nullptr;
  float* reference = nullptr;  ///< One a row. Null if nothing else is cached.
  Chunk lent;
  Chunk own;
  Matrix sum;  ///< If frozen.

 private:
  Matrix gradient_;
};

}  // namespace rollmark::linear
