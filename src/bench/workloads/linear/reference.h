// The float64 reference of the linear workloads. It streams each matrix once for many rows, on all
// cores, since a real head has half a billion weights.
#pragma once

#include <map>

#include "bench/worker/evidence.h"
#include "reference/logp.h"

namespace rollmark::bench {

/// A row of the weight that stands for `count` equal ones.
struct Column {
  int64_t id;
  double count;
};

/// A pointer is null where the case lacks that input.
struct LinearReaders {
  const Reader& hidden;
  const Reader& weight;
  const Reader& ids;
  const Reader* support;
  const Reader* upstream;
  const Reader* entropy_upstream;
  bool has_entropy;
  std::span<const double> scored;  ///< 0 for a masked token, whose upstream gradients count as 0.
  reference::Scaling scaling;
  std::span<const Column> columns;  ///< If not empty, all that is read of the whole weight.
};

/// One token's distribution over some of the ids.
struct Softmax {
  double logsumexp = 0;
  double mean_logit = 0;  ///< Scaled and capped. Only if the entropy is wanted.
  int64_t top = 0;        ///< The likeliest id.
  double top_logit = 0;   ///< As the product gives it.
  double top_logp = 0;

  double entropy() const { return logsumexp - mean_logit; }
};

/// One of a token's ids.
struct Choice {
  int64_t id = 0;
  double logit = 0;  ///< As the product gives it.
  double slope = 0;  ///< Of the scale and the cap, there.
  double logp = 0;
  double upstream = 0;
  double weight_norm = 0;
};

struct TokenReference {
  std::vector<Choice> choices;
  Softmax scoring;  ///< Over its support, if it has one.
  Softmax whole;    ///< Only if it has no support, or the entropy is wanted.
  double hidden_norm = 0;
  double softmax_norm = 0;  ///< Of the hidden gradient of `scoring.logsumexp`.
  std::vector<double> grad_hidden;
};

using TokenReferences = std::map<int64_t, TokenReference>;

TokenReferences token_references(const LinearReaders& in, std::span<const int64_t> tokens);

struct WeightRow {
  std::vector<double> gradient;
  /// The norm that it would have if none of its terms cancelled; 0 where that is not known.
  double terms_norm = 0;
};

/// These rows of the weight's gradient, each a sum over every token. The normalisers of the tokens
/// that are not `known` would take the whole product, so each is recovered from `logp`, the
/// provider's own output, and the float64 logit of its id; and its mean logit likewise from
/// `entropy`. Throws WrongAnswer if some of those outputs is NaN or unwritten.
std::map<int64_t, WeightRow> weight_gradients(const LinearReaders& in, const TokenReferences& known,
                                              const Reader& logp, const Reader* entropy,
                                              std::span<const int64_t> rows);

/// The same, where no other tokens than these have an upstream gradient.
std::map<int64_t, WeightRow> weight_gradients_from(const LinearReaders& in,
                                                   const TokenReferences& tokens,
                                                   std::span<const int64_t> rows);

}  // namespace rollmark::bench
