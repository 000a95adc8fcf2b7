#pragma once

#include "kernels/logits.h"
#include "kernels/verdict.h"

namespace rollmark::test {

using Ids = std::vector<int64_t>;

/// A call of score, or with a weight of linear_score, and of its backward, in host values.
struct ScoreCall {
  Logits input;  ///< The logits, or the hidden states.
  std::vector<Ids> ids;
  std::vector<Ids> support{};
  bool several = true;  ///< Else each row has one id, and the ids have no dimension for it.
  std::optional<Logits> weight{};
  std::optional<Logits> bias{};  ///< One row.
  Row temperature{1};
  Ids mask{};
  std::optional<double> softcap{};
  std::optional<int64_t> vocab_size{};
  double scale = 1;
  bool statistics = true;  ///< Asks for every output of the whole vocabulary.

  /// Upstream gradients. The first repeats along the ids, row after row. An empty one is left out.
  Row by_logp{1, -2.5, 0.125, 0, 0.75};
  Row by_entropy{};
  Row by_logsumexp{};

  DType integers = DType::kInt64;
  bool reversed_lists = false;  ///< The ids, the support and by_logp have strides of -2.
  bool in_place = false;
  bool least_workspace = false;
  bool trains_weight = true;
  std::optional<int64_t> cache_bytes{};
  /// The ends of all shards but the last. Of the outputs, only logp is then gathered.
  Ids shard_ends{};
  int threads = 0;

  int64_t ids_per_row() const { return std::ssize(ids[0]); }
  int64_t columns() const { return weight ? weight->rows() : input.columns(); }
};

/// What was not asked for is empty.
struct ScoreResult {
  std::vector<float> logp;
  std::vector<float> entropy;
  std::vector<float> logsumexp;
  std::vector<float> log_sum_sq_probs;
  std::vector<float> mean_logit;
  Ids top_token;
  Row grad_input;
  Row grad_weight;
  Row grad_bias;
  std::string forward_path;
  std::string backward_path;
};

ScoreResult run(const ScoreCall& call);

/// Compares every output and gradient with the float64 reference. A gradient's error may follow the
/// sizes of its terms. With `own_norm`, each row of grad_input is also within 1e-2 of its own norm.
Fault check(const ScoreCall& call, const ScoreResult& result, bool own_norm = false);
inline Fault check(const ScoreCall& call) { return check(call, run(call)); }

}  // namespace rollmark::test
