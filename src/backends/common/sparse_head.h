// The head on a few columns of the vocabulary for each token. It reads only those rows of weight.
#pragma once

#include "backends/common/head.h"
#include "base/integers.h"

namespace rollmark {

/// Hidden and weight have any strides, and each has any type of logits.
struct SparseHead {
  Head head;
  /// [tokens, width], dense: rows of `head.weight`, or -1 for a place to skip. A token that has
  /// only -1 is not read.
  const int32_t* columns = nullptr;
  int width = 0;

  int64_t places() const { return head.hidden.rows * width; }
};

/// The gradients of a loss that depends on those logits alone. No column comes twice for one token,
/// and there are fewer than 2^31 places. Each sum is taken in float32, in an order that depends on
/// the columns alone, and rounded once.
struct SparseBackward {
  SparseHead of;
  const float* grad_logits = nullptr;  ///< Laid out as `of.columns`.
  /// Dense, in any type of logits, and without data if not wanted. `weight` and `bias` may have
  /// more of the vocabulary than the head, which is padding.
  Matrix hidden;
  Matrix weight;
  Matrix bias;  ///< One row.
  /// The sums start from what the gradients hold. Else every value of theirs is written.
  bool accumulates = false;
  Scratch scratch;  ///< Of sparse_scratch_bytes, if the weight or the bias is wanted.
};

/// Room to sort the places by column.
constexpr int64_t sparse_scratch_bytes(int64_t places, int64_t vocab) {
  return round_up(places, 1024) * 20 + round_up(vocab + 1, 1024) * 4 + (1 << 16);
}

}  // namespace rollmark
