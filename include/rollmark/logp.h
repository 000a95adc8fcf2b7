#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "rollmark/tensor.h"

namespace rollmark {

/// The most ids that a row may have, in `token_ids` and in its support.
inline constexpr int64_t kMaxIds = 1024;

/// The steps of a forward call that involve the other shards of a vocabulary. On a GPU they must
/// queue their work on the call's stream. A call with no rows takes neither.
class Shards {
 public:
  virtual ~Shards() = default;

  /// Replaces `Gathered::logits` by its sum over the shards. Taken if the call gathers.
  virtual void sum_gathered() = 0;
  /// Replaces the summary by the merged one. Taken once the whole-vocabulary outputs are written,
  /// if there is any. A call that gathers then writes `logp`; all else is the caller's to merge.
  virtual void merge_summary() = 0;
};

/// Logits pass through `scale`, then `softcap`, then `temperature`.
struct LogpOptions {
  /// At least 0. Zero, which `sample` takes for greedy, scores as 1. A bad value in a tensor gives
  /// NaN for its row.
  PerRow<double> temperature = 1.0;
  /// True for rows that count. Other rows give 0 and a zero gradient, and are not read.
  std::optional<TensorView> mask{};
  /// This id gives 0 and no gradient. A row that has no other is treated as masked.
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
  /// [..., S] in int32 or int64, with -1 for an empty place. `logp` is normalised over these ids
  /// alone, each counted once, and any other id gives -inf and no gradient. A support with an id
  /// outside the vocabulary gives NaN for its row.
  std::optional<TensorView> support{};
  /// A forward call that gathers needs it with `vocab_start`.
  Shards* shards = nullptr;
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

/// A call with several ids a row, or with a support, gathers the logits that those name. It keeps
/// them in these dense buffers, which the backward pass reads. With K ids a row, let W be the size
/// of the support if there is one, and else K.
struct Gathered {
  TensorView logits;  ///< float32, 2 * W values a row.
  TensorView places;  ///< int32, W + K + 1 values a row.
};

/// Dense buffers, in float32 and with one value per row unless they say otherwise. One that is left
/// out costs nothing. All but `logp` are of the whole vocabulary, whatever the support.
struct LogpOutputs {
  TensorView logp;  ///< One value per id.
  std::optional<TensorView> entropy{};
  /// [..., kSummaryFloats]: a RowSummary per row. Several ids with no support need it. With a
  /// support it costs a pass over the vocabulary, and `logp` and its gradient do without it.
  std::optional<TensorView> summary{};
  std::optional<TensorView> logsumexp{};         ///< Of the logits after temperature.
  std::optional<TensorView> log_sum_sq_probs{};  ///< log of the sum of squared probabilities.
  std::optional<TensorView> mean_logit{};        ///< After temperature.
  /// int64. The largest logit's id, lowest first. It is -1 for a row that does not count, or that
  /// has no distribution: a NaN, +inf, or nothing but -inf.
  std::optional<TensorView> top_token{};
  std::optional<Gathered> gathered{};  ///< Needed with several ids a row, or a support.
};

/// log_softmax(logits)[id] for each id. One read of the logits gives that, the entropy and
/// logsumexp, and one more gives the other statistics. Over a support, `logp` reads only its ids.
///
/// Logits are [..., V] in float16, bfloat16 or float32, with any strides and alignment. Ids are
/// [...] or [..., K] in int32 or int64, and may repeat; one outside the vocabulary gives NaN. On
/// one device a row's result has the same bits whatever the batch, the row's position, its
/// alignment and its other ids.
void score(const TensorView& logits, const TensorView& token_ids, const LogpOutputs& out,
           const LogpOptions& options = {}, const Execution& execution = {});

/// Gradients of the loss by the outputs, in any float type and with any strides.
struct LogpUpstream {
  std::optional<TensorView> logp{};     ///< Shaped like the ids.
  std::optional<TensorView> entropy{};  ///< Needs a summary that was written with entropy.
  std::optional<TensorView> logsumexp{};
};

/// What the forward call wrote for the backward.
struct LogpSaved {
  std::optional<TensorView> summary{};  ///< Only the gradient of `logp` over a support needs none.
  std::optional<Gathered> gathered{};
};

/// The bytes of workspace that score_backward needs on the logits' device: 0 unless it gathers.
int64_t plan_score_backward(const TensorView& logits, const TensorView& token_ids,
                            const LogpOptions& options = {});

/// The gradient by the logits, in one read and one write. `options` are those of the forward call.
/// `grad_logits` has the logits' shape and type, and may be the logits themselves.
/// A row whose upstream gradients are all zero gets zeros, even if its result was NaN.
void score_backward(const TensorView& logits, const TensorView& token_ids, const LogpSaved& saved,
                    const LogpUpstream& upstream, const TensorView& grad_logits,
                    std::span<std::byte> workspace, const LogpOptions& options = {},
                    const Execution& execution = {});

/// The short forms of score and score_backward. The second takes one id a row, and no support.
void selected_logp(const TensorView& logits, const TensorView& token_ids, const LogpOutputs& out,
                   const LogpOptions& options = {}, const Execution& execution = {});
void selected_logp_backward(const TensorView& logits, const TensorView& token_ids,
                            const TensorView& summary, const LogpUpstream& upstream,
                            const TensorView& grad_logits, const LogpOptions& options = {},
                            const Execution& execution = {});

}  // namespace rollmark
