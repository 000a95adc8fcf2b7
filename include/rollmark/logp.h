#pragma once

#include <optional>

#include "rollmark/tensor.h"

namespace rollmark {

/// Logits pass through `scale`, then `softcap`, then `temperature`.
struct LogpOptions {
  /// At least 0. Zero, which `sample` takes for greedy, scores as 1. A bad value in a tensor gives
  /// NaN for its row.
  PerRow<double> temperature = 1.0;
  /// True for rows that count. Other rows give 0 and a zero gradient, and are not read.
  std::optional<TensorView> mask{};
  /// A row with this id is treated as masked.
  int64_t ignore_index = -100;
  /// Logits become softcap * tanh(logit / softcap).
  std::optional<double> softcap{};
  /// Columns from here on are padding.
  std::optional<int64_t> vocab_size{};
  /// Marks the logits as the shard that starts at this column. Ids and `vocab_size` are then
  /// global, and only the summary is of use: merge the shards' summaries to get the result. A row
  /// that does not count has the summary {0, 1, 0, 0} in every shard, and is not to be merged.
  std::optional<int64_t> vocab_start{};
  /// Above 0. The model's factor on its logits.
  double scale = 1;
};

/// All that the result and the gradient of one row depend on. Capped logits are kept in the units
/// of the input, that is divided by `scale`. With d = (capped logit - max) * scale / temperature:
/// logp = (selected - max) * scale / temperature - log(sum), and
/// entropy = log(sum) - weighted / sum.
struct RowSummary {
  float max;       ///< The largest capped logit.
  float sum;       ///< The sum of exp(d).
  float weighted;  ///< The sum of d * exp(d); 0 unless entropy was asked for.
  float selected;  ///< The id's capped logit; NaN if the id is not among these columns.
};

inline constexpr int64_t kSummaryFloats = sizeof(RowSummary) / sizeof(float);

/// Dense float32 buffers.
struct LogpOutputs {
  TensorView logp;                      ///< One value per row.
  std::optional<TensorView> entropy{};  ///< One value per row.
  std::optional<TensorView> summary{};  ///< [..., kSummaryFloats]: a RowSummary per row.
};

/// log_softmax(logits)[id] for each row, in one read of the logits.
///
/// Logits are [..., V] in float16, bfloat16 or float32, with any strides and alignment. Ids are
/// [...] in int32 or int64; an id outside the vocabulary gives NaN for its row. On one device a
/// row's result has the same bits whatever the batch, the row's position and its alignment.
void selected_logp(const TensorView& logits, const TensorView& token_ids, const LogpOutputs& out,
                   const LogpOptions& options = {}, const Execution& execution = {});

/// Gradients of the loss by each row's outputs, in any float type and with any strides.
struct LogpUpstream {
  std::optional<TensorView> logp{};
  std::optional<TensorView> entropy{};  ///< Needs a summary that was written with entropy.
};

/// The gradient by the logits, in one read and one write. `summary` and `options` are those of the
/// forward call. `grad_logits` has the logits' shape and type, and may be the logits themselves.
/// A row whose upstream gradients are all zero gets zeros, even if its result was NaN.
void selected_logp_backward(const TensorView& logits, const TensorView& token_ids,
                            const TensorView& summary, const LogpUpstream& upstream,
                            const TensorView& grad_logits, const LogpOptions& options = {},
                            const Execution& execution = {});

}  // namespace rollmark
