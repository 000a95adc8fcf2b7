#include "bench/sizes.h"
#include "bench/workloads/logp/ids.h"
#include "bench/workloads/logp/problem.h"

namespace rollmark::bench {
namespace {

class Logp : public LogpWorkload {
  Heading heading() const override {
    return {"Selected LogP", "`log_softmax(logits)[id]` for each token.", 4};
  }

  int64_t peak_bytes(const Case& of) const override {
    // Eager PyTorch holds the float32 copy and its log_softmax together.
    const double eager = copies_logits(of) ? 8 : 4;
    const double per_logit = of.provider == "native" && support_of(of) == 0 ? eager : 0;
    return saturated(tensor_bytes(of, {"batch", "seq_len", "vocab"}) +
                     per_logit * product(of, {"batch", "seq_len", "vocab"}) + support_bytes(of) +
                     12 * product(of, {"batch", "seq_len"}));
  }

  std::unique_ptr<Problem> problem(const Case& of) const override {
    return logp_problem(of, Passes::kForward);
  }
};

}  // namespace

const Workload& logp_workload() {
  static const Logp workload;
  return workload;
}

}  // namespace rollmark::bench
