#pragma once

#include "bench/worker/problem.h"
#include "bench/workload.h"

// What the workloads over logits share.
namespace rollmark::bench {

Setting distribution_setting();
Setting softcap_setting();

/// Absent if it is off.
std::optional<double> softcap_of(const Case& of);

/// Logits of the case's type and distribution.
Input logits_input(const Case& of, std::vector<int64_t> shape);

/// The selected log-probability of logits [batch, seq_len, vocab].
class LogpProblem : public Problem {
 public:
  static constexpr int kLogits = 0;
  static constexpr int kIds = 1;

  explicit LogpProblem(const Case& of);

  void check(Row& row) const override;
  Work fused(Rig& rig, Views in, Views out) const override;

 protected:
  std::optional<double> softcap_;

 private:
  bool ours_;
};

/// All but the memory and the problem of a workload over [batch, seq_len, vocab].
class LogpWorkload : public Workload {
 public:
  Ladder ladder() const override { return Ladder::kTokens; }
  std::vector<std::string> providers() const override { return {"native", "compiled", "fused"}; }
  Shape shape(const Point& at) const override {
    return {{"batch", at.batch}, {"seq_len", at.seq_len}, {"vocab", at.vocab}};
  }
  std::vector<Setting> settings() const override {
    return {distribution_setting(), softcap_setting()};
  }
};

}  // namespace rollmark::bench
