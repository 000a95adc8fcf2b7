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
  /// How many rows of the gradient, from `first` on, can be written before the lent exponentials of
  /// those same columns are reached.
  int64_t room_from(int64_t first) const;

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
