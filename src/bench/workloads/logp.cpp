#include "bench/sizes.h"
#include "bench/workloads/logp/problem.h"

namespace rollmark::bench {
namespace {

class Logp : public LogpWorkload {
  Heading heading() const override {
    return {"Selected LogP", "`log_softmax(logits)[id]` for each token.", 1};
  }

  int64_t peak_bytes(const Case& of) const override {
    // Eager PyTorch holds the float32 copy and its log_softmax together.
    const bool copies = dtype_of(of) != DType::kFloat32 || softcap_of(of);
    const double eager = copies ? 8 : 4;
    const double per_logit = of.provider == "native" ? eager : 0;
    return saturated(tensor_bytes(of, {"batch", "seq_len", "vocab"}) +
                     per_logit * product(of, {"batch", "seq_len", "vocab"}) +
                     12 * product(of, {"batch", "seq_len"}));
  }

  std::unique_ptr<Problem> problem(const Case& of) const override {
    return std::make_unique<LogpProblem>(of);
  }
};

}  // namespace

const Workload& logp_workload() {
  static const Logp workload;
  return workload;
}

}  // namespace rollmark::bench
