#pragma once

#include "bench/workload.h"

namespace rollmark::bench {

/// What the two sampling workloads share.
class SamplingWorkload : public Workload {
 public:
  Ladder ladder() const override { return Ladder::kDecode; }
  std::vector<std::string> providers() const override { return {"native", "compiled", "fused"}; }
  std::vector<Setting> settings() const override;

 protected:
  /// What the case's provider holds to sample from logits, besides those.
  static double sampler_bytes(const Case& of);
};

}  // namespace rollmark::bench
