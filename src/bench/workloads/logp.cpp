#include "bench/sizes.h"
#include "bench/workload.h"
#include "rollmark/error.h"

namespace rollmark::bench {

class Problem {};

namespace {

class Logp : public Workload {
  Ladder ladder() const override { return Ladder::kTokens; }
  std::vector<std::string> providers() const override {
    return {"native", "compiled", "liger", "fused"};
  }
  Shape shape(const Point& at) const override {
    return {{"batch", at.batch}, {"seq_len", at.seq_len}, {"vocab", at.vocab}};
  }
  Params params(const Point& at) const override { return {{"distribution", at.distribution}}; }

  int64_t peak_bytes(const Case& of) const override {
    // Eager PyTorch holds the float32 copy and its log_softmax together.
    const double copies = of.provider != "native" ? 0 : dtype_of(of) == DType::kFloat32 ? 1 : 2;
    return saturated(tensor_bytes(of, {"batch", "seq_len", "vocab"}) +
                     copies * 4 * product(of, {"batch", "seq_len", "vocab"}) +
                     12 * product(of, {"batch", "seq_len"}));
  }

  std::unique_ptr<Problem> problem(const Case& /*of*/) const override {
    throw Unavailable("logp can be planned, but not yet measured");
  }
};

}  // namespace

const Workload& logp_workload() {
  static const Logp workload;
  return workload;
}

}  // namespace rollmark::bench
