#pragma once

#include <optional>

#include "rollmark/tensor.h"

namespace rollmark {

inline constexpr int64_t kMaxSupport = 1024;
inline constexpr int64_t kMaxTopN = 64;

/// Applied in this order: scale, soft cap, temperature, top-k, top-p, min-p. Equal logits are kept
/// or dropped together, the largest always stays, and a logit of -inf is never drawn. A scalar out
/// of range is refused; a value out of range in a tensor gives token -1 for its row.
struct SampleOptions {
  /// At least 0. Zero takes the largest logit, lowest id first.
  PerRow<double> temperature = 1.0;
  /// Keeps a token if fewer than k logits are strictly larger. Zero or less is off.
  PerRow<int64_t> top_k = int64_t{0};
  /// From 0 to 1. Keeps a token if the top-k survivors strictly above it hold less than this share
  /// of the survivors' mass.
  PerRow<double> top_p = 1.0;
  /// From 0 to 1. Keeps a token whose probability is at least this share of the largest.
  PerRow<double> min_p = 0.0;
  /// With a seed per row, a token does not depend on the row's place in the batch. A scalar, or a
  /// tensor of rank 0, gives each row its own stream.
  PerRow<int64_t> seed = int64_t{0};
  /// The position in the seed's stream, such as the decode step. Without it a hash of the row's
  /// logits serves, which takes one more read: other logits then get an independent draw.
  std::optional<PerRow<int64_t>> offset{};
  std::optional<double> softcap{};
  /// Columns from here on are padding.
  std::optional<int64_t> vocab_size{};
  /// 64 random bits per row (int64), used in place of those made from `seed` and `offset`.
  std::optional<TensorView> random_words{};
  /// Above 0. The model's factor on its logits.
  double scale = 1;
  /// Up to kMaxSupport; 0 is off. The places in `SampleOutputs::support`. Where the filters keep
  /// more tokens than this, the draw is among the likeliest that fit, lowest id first among equals.
  int64_t max_support = 0;
  /// Up to kMaxTopN; 0 is off. The places in `SampleOutputs::top_tokens`.
  int64_t top_n = 0;
};

/// Dense buffers, with one value per row unless a shape is given.
struct SampleOutputs {
  TensorView token;            ///< int64.
  TensorView logp;             ///< float32, under the distribution that was really sampled.
  TensorView unfiltered_logp;  ///< float32, the very bits that selected_logp gives for the token.

  /// With `max_support`, and only then: int32 [..., max_support]. The ids that could be drawn,
  /// likeliest first, then -1.
  std::optional<TensorView> support{};
  /// Likewise, int32. How many tokens the filters kept, which may exceed `max_support`.
  std::optional<TensorView> support_size{};
  /// With `top_n`, and only then: int64 [..., top_n]. The likeliest ids, whatever the filters keep,
  /// lowest first among equals. Places beyond the vocabulary hold -1.
  std::optional<TensorView> top_tokens{};
  /// Likewise, float32 [..., top_n]. The bits that selected_logp gives for them, and -inf for -1.
  std::optional<TensorView> top_logp{};
};

/// Draws a token for each row of logits [..., V]: the first kept column at which the running
/// probability passes the row's uniform number. A row with no finite logit, or with a NaN or +inf,
/// gives -1 for every id, NaN for every log-probability, and a support_size of 0.
void sample(const TensorView& logits, const SampleOutputs& out, const SampleOptions& options = {},
            const Execution& execution = {});

}  // namespace rollmark
