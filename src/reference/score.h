#pragma once

#include "reference/logp.h"

namespace rollmark::reference {

/// What is asked of one row. Callers leave out the ids that are ignored.
struct Query {
  std::vector<int64_t> ids;
  std::optional<std::vector<int64_t>> support{};  ///< -1 is an empty place.
};

struct Scores {
  std::vector<double> logp;
  double entropy = 0;
  double logsumexp = 0;
  double log_sum_sq_probs = 0;
  double mean_logit = 0;
  int64_t top_token = -1;
};

struct ScoresUpstream {
  std::vector<double> logp;  ///< One for each id.
  double entropy = 0;
  double logsumexp = 0;
};

/// Each logit's log-probability over the support, or over the row if there is none. It is -inf
/// outside the support, and NaN inside one that has an id outside the row.
std::vector<double> log_softmax_over(std::span<const double> logits, const Query& query,
                                     const Scaling& scaling);

Scores score(std::span<const double> logits, const Query& query, const Scaling& scaling = {});

/// The gradient of the loss by each logit. An output whose upstream gradient is 0 adds nothing.
std::vector<double> score_gradient(std::span<const double> logits, const Query& query,
                                   const ScoresUpstream& upstream, const Scaling& scaling = {});

}  // namespace rollmark::reference
