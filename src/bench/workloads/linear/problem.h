#pragma once

#include <algorithm>

#include "bench/worker/problem.h"
#include "bench/workload.h"
#include "rollmark/linear.h"

namespace rollmark::bench {

enum class Passes : uint8_t { kForward, kWithBackward };

/// The work that a case's settings leave for any exact method.
struct LinearWork {
  LinearWork(const Case& of, Passes passes);

  bool trains;
  bool trains_weight;
  bool has_entropy;
  /// 1 or 0 for each row: whether it is not masked, and whether it has an upstream gradient too.
  std::vector<double> scored;
  std::vector<double> live;

  int64_t scored_rows() const { return std::ranges::count(scored, 1); }
  int64_t live_rows() const { return trains ? std::ranges::count(live, 1) : 0; }
};

/// What our backward pass is asked for in that case; absent if there is none.
std::optional<LinearTraining> training_of(const Case& of, Passes passes);

/// The selected log-probability from hidden states [batch, seq_len, hidden] and a weight
/// [vocab, hidden]; with the backward, the gradients of both.
class LinearWorkload : public Workload {
 public:
  explicit LinearWorkload(Passes passes) : passes_(passes) {}

  Heading heading() const override {
    if (passes_ == Passes::kWithBackward) {
      return {"Linear LogP Training", "Linear log-probability, forward and backward.", 5};
    }
    return {"Linear LogP", "The output projection and the selected log-probability together.", 4};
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
