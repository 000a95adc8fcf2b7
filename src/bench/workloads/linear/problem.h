#pragma once

#include "bench/worker/problem.h"
#include "bench/workload.h"

namespace rollmark::bench {

enum class Passes : uint8_t { kForward, kWithBackward };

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
  Shape shape(const Point& at) const override {
    return {{"batch", at.batch},
            {"seq_len", at.seq_len},
            {"hidden", at.model.hidden_size},
            {"vocab", at.vocab}};
  }
  int64_t peak_bytes(const Case& of) const override;
  int64_t host_peak_bytes(const Case& of) const override;
  std::unique_ptr<Problem> problem(const Case& of) const override;

 private:
  Passes passes_;
};

}  // namespace rollmark::bench
