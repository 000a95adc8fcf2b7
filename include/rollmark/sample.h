#pragma once

#include <optional>

#include "rollmark/tensor.h"

namespace rollmark {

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
};

/// Dense buffers with one value per row.
struct SampleOutputs {
  TensorView token;            ///< int64.
  TensorView logp;             ///< float32, under the distribution that was really sampled.
  TensorView unfiltered_logp;  ///< float32, the very bits that selected_logp gives for the token.
};

/// Draws a token for each row of logits [..., V]: the first kept column at which the running
/// probability passes the row's uniform number. A row with no finite logit, or with a NaN or +inf,
/// gives token -1 and NaN.
void sample(const TensorView& logits, const SampleOutputs& out, const SampleOptions& options = {},
            const Execution& execution = {});

}  // namespace rollmark
