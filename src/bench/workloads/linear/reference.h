// The float64 reference of the linear workloads. It streams each matrix once for many rows, on all
// cores, since a real head has half a billion weights.
#pragma once

#include <map>

#include "bench/worker/evidence.h"

namespace rollmark::bench {

struct LinearReaders {
  const Reader& hidden;
  const Reader& weight;
  const Reader& ids;
  const Reader* upstream;          ///< Null if no gradient is wanted.
  const Reader* entropy_upstream;  ///< Null if the entropy is not.
  std::span<const double> scored;  ///< 0 for a masked token, all of whose results are 0.
  std::optional<double> softcap;
};

struct TokenReference {
  double logp = 0;
  double entropy = 0;
  int64_t id = 0;
  int64_t likeliest = 0;
  std::vector<double> grad_hidden;
};

/// By token.
std::map<int64_t, TokenReference> token_references(const LinearReaders& in,
                                                   std::span<const int64_t> tokens);

/// These rows of the weight's gradient, each a sum over every token. A token's normaliser would
/// take the whole product, so it is recovered from `logp`, the provider's own output, and the
/// float64 logit of its id; and its mean logit likewise from `entropy`. Throws WrongAnswer if some
/// of those outputs is NaN or unwritten.
std::map<int64_t, std::vector<double>> weight_gradients(const LinearReaders& in, const Reader& logp,
                                                        const Reader* entropy,
                                                        std::span<const int64_t> rows);

}  // namespace rollmark::bench
