#pragma once

#include "bench/worker/problem.h"
#include "bench/workload.h"
#include "reference/logp.h"

// What the workloads over logits share.
namespace rollmark::bench {

Setting distribution_setting();
Setting softcap_setting();
Setting scale_setting();

/// Absent if it is off.
std::optional<double> softcap_of(const Case& of);
/// The case's scale and soft cap.
reference::Scaling scaling_of(const Case& of);

/// Logits of the case's type and distribution.
Input logits_input(const Case& of, std::vector<int64_t> shape);

/// Whether a result may have been rounded to float16 or bfloat16.
bool holds_16_bits(double value);

/// The floor of a job that reads little and writes a whole gradient. A copy of as many bytes would
/// be too slow a floor, since a cache can take writes without waiting for memory.
Work read_then_fill(Rig& rig, Traffic bytes);

enum class Passes : uint8_t { kForward, kWithBackward };

/// The selected log-probability of logits [batch, seq_len, vocab]; with the backward, their
/// gradient.
std::unique_ptr<Problem> logp_problem(const Case& of, Passes passes);

/// All but the memory and the problem of a workload over [batch, seq_len, vocab].
class LogpWorkload : public Workload {
 public:
  Ladder ladder() const override { return Ladder::kTokens; }
  std::vector<std::string> providers() const override { return {"native", "compiled", "fused"}; }
  Shape shape(const Point& at) const override {
    return {{"batch", at.batch}, {"seq_len", at.seq_len}, {"vocab", at.vocab}};
  }
  std::vector<Setting> settings() const override;

 protected:
  /// Whether plain PyTorch makes a float32 copy of the logits besides their log_softmax.
  static bool copies_logits(const Case& of);
  /// The supports, and what a provider makes of the logits in them.
  static double support_bytes(const Case& of);
};

}  // namespace rollmark::bench
