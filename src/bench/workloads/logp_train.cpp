#include "bench/sizes.h"
#include "bench/workloads/logp/ids.h"
#include "bench/workloads/logp/problem.h"

namespace rollmark::bench {
namespace {

class LogpTrain : public LogpWorkload {
  Heading heading() const override {
    return {"Selected LogP Training", "Selected log-probability, forward and backward.", 6};
  }

  int64_t peak_bytes(const Case& of) const override {
    const double logits = tensor_bytes(of, {"batch", "seq_len", "vocab"});
    const double upcast = 4 * product(of, {"batch", "seq_len", "vocab"});
    double extra = logits;
    if (support_of(of) == 0) {
      // log_softmax's backward holds its result, the scattered upstream and its own gradient.
      // The soft cap's keeps its tanh too.
      if (of.provider == "native") extra = (softcap_of(of) ? 4 : 3) * upcast;
      if (of.provider == "compiled") extra += upcast;
    }
    return saturated(logits + extra + support_bytes(of) + 32 * product(of, {"batch", "seq_len"}));
  }

  std::unique_ptr<Problem> problem(const Case& of) const override {
    return logp_problem(of, Passes::kWithBackward);
  }
};

}  // namespace

const Workload& logp_train_workload() {
  static const LogpTrain workload;
  return workload;
}

}  // namespace rollmark::bench
