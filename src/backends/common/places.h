// Several ids a row, and supports. A row has a place for each entry of its support, or without one
// for each of its ids, and the logits at those places are gathered. place_steps.h has the code.
//
// The kernels that pass over the whole vocabulary take one id a row. They get the anchor: the
// likeliest of the row's ids, which is the only one whose gradient can hang on a tiny 1 - p.
#pragma once

#include <variant>

#include "backends/common/logp_args.h"

namespace rollmark {

/// The arrays are dense, and lie in the caller's Gathered.
struct Places {
  /// As a match or an anchor: it does not count.
  static constexpr int32_t kIgnored = -1;
  /// As a match: the support lacks the id. As an anchor: it is not among these columns.
  static constexpr int32_t kAbsent = -2;

  LogpInputs in;  ///< Its `token_ids` is not read. It has logits if the call does.
  MatrixOperand ids;
  MatrixOperand support;  ///< Optional.
  int ids_per_row = 0;
  int width = 0;  ///< Places in a row.

  /// [rows, width]. It is -1 where the place is empty, repeats an id, or is not among these
  /// columns.
  int32_t* columns = nullptr;
  int32_t* matches = nullptr;  ///< [rows, ids_per_row]: each id's place.
  int32_t* anchors = nullptr;  ///< [rows]: a column.
  /// [rows, width]: before the cap, and 0 where there is no column. Summed over the shards.
  float* logits = nullptr;
  /// [rows, width]: how many shards hold the id, which should be 1. Negative for an empty place.
  float* holders = nullptr;

  /// What a pass over the whole vocabulary takes.
  LogpInputs anchored() const {
    LogpInputs dense = in;
    dense.token_ids = {anchors, DType::kInt32, 1, {in.rows}, {1}};
    dense.mask = {};
    dense.ignore_index = kIgnored;
    dense.vocab_start = 0;
    return dense;
  }
};

/// Fills the arrays, but for a head's logits. Over a support any anchor will do, so it takes id 0.
struct FindPlaces {
  Places of;
};

/// Without a support, once the logits are gathered.
struct ChooseAnchor {
  Places of;
};

struct Normalise {
  Places of;
  const RowSummary* summary = nullptr;  ///< Not read over a support.
  float* logp = nullptr;
};

/// The gradient of `logp`, in two parts: one for the pass over the vocabulary, and one at the
/// places. To that pass, the ids other than the anchor are upstream gradients of the logsumexp.
/// Over a support it has no part.
struct DifferentiatePlaces {
  Places of;
  MatrixOperand grad_logp;
  RowOperand grad_logsumexp;  ///< Optional.
  /// The places' part will be added to the other, which has the anchor's whole gradient.
  bool adds = false;
  int32_t* columns = nullptr;  ///< Those of `of`, with -1 where there is nothing to write.
  float* gradients = nullptr;
  float* dense_upstream = nullptr;  ///< [rows, 2]: for the anchor's logp, and for the logsumexp.
};

/// After selected_logp_backward: writes the whole gradient at each place, rounded once.
struct ScatterGradients {
  DifferentiatePlaces from;
  LogpBackwardArgs dense;
};

using PlaceStep =
    std::variant<FindPlaces, ChooseAnchor, Normalise, DifferentiatePlaces, ScatterGradients>;

}  // namespace rollmark
