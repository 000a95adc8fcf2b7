#pragma once

#include "bench/workloads/logp/problem.h"
#include "rollmark/linear.h"

namespace rollmark::bench {

/// Of the scaled logits. With less, a row's softmax would be too flat to show in its hidden
/// gradient.
inline constexpr double kLogitDeviation = 3;

/// What a case's settings ask for.
struct LinearJob {
  LinearJob(const Case& of, Passes passes);

  int64_t ids_per_row;
  int64_t support;  ///< The places in a row's support; 0 if it has none.
  bool has_entropy = false;
  std::optional<LinearTraining> training;  ///< Absent if there is no backward pass.

  bool trains() const { return training.has_value(); }
  bool trains_weight() const { return training && training->weight; }
  bool trains_entropy() const { return training && training->entropy; }
  /// Whether it takes the logits of the whole vocabulary.
  bool is_dense() const { return support == 0 || has_entropy; }
};

/// 1 or 0 for each row: whether it is not masked, and whether it has an upstream gradient too.
struct LinearRows {
  LinearRows(const Case& of, Passes passes);

  std::vector<double> scored;
  std::vector<double> live;
};

/// The selected log-probability from hidden states [batch, seq_len, hidden] and a weight
/// [vocab, hidden]; with the backward, the gradients of both.
class LinearWorkload : public Workload {
 public:
  explicit LinearWorkload(Passes passes) : passes_(passes) {}

  Heading heading() const override {
    if (passes_ == Passes::kWithBackward) {
      return {"Linear LogP Training", "Linear log-probability, forward and backward.", 1};
    }
    return {"Linear LogP", "The output projection and the selected log-probability together.", 2};
  }
  Ladder ladder() const override { return Ladder::kTokens; }
  std::vector<std::string> providers() const override { return {"native", "compiled", "fused"}; }
  std::vector<Setting> settings() const override;
  Shape shape(const Point& at) const override {
    return {{"batch", at.batch},
            {"seq_len", at.seq_len},
            {"hidden", at.model.hidden_size},
            {"vocab", at.vocab}};
  }
  int64_t peak_bytes(const Case& of) const override { return peak_bytes_on(of, Hardware::kHopper); }
  int64_t peak_bytes_on(const Case& of, Hardware hardware) const override;
  std::unique_ptr<Problem> problem(const Case& of) const override;

 private:
  Passes passes_;
};

}  // namespace rollmark::bench
