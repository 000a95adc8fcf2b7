#include "bench/sizes.h"
#include "bench/workloads/logp/problem.h"
#include "reference/logp.h"
#include "rollmark/logp.h"

namespace rollmark::bench {
namespace {

constexpr int kUpstream = 2;
constexpr int kGradient = 1;

class LogpTrainProblem : public LogpProblem {
 public:
  explicit LogpTrainProblem(const Case& of) : LogpProblem(of) {
    inputs[kLogits].role = Role::kDifferentiated;
    // Different in each row, and scaled as a float16 loss is, or small gradients would underflow.
    inputs.push_back({"upstream",
                      DType::kFloat32,
                      outputs[0].shape,
                      {.scale = 8, .shift = 64},
                      Role::kUpstream});
    outputs.push_back({"gradient", dtype_of(of), inputs[kLogits].shape});
  }

  void check(Row& row) const override {
    LogpProblem::check(row);
    const auto id = static_cast<int64_t>(row.input(kIds).at(row.index()));
    const double upstream = row.input(kUpstream).at(row.index());
    const std::vector<double> expected = reference::logit_gradient(
        row.input(kLogits).line(row.index()), id, {.logp = upstream}, {.softcap = softcap_});
    // The target's column is by far the largest, and would hide the rest.
    const std::vector<double> got = row.expect_line(kGradient, row.index(), expected, id);
    row.expect_near(kGradient, got[id] / upstream, expected[id] / upstream,
                    relative_bound(outputs[kGradient].dtype));
  }

  // The backward cannot start before the forward has ended.
  Work floor(Rig& rig) const override {
    return plain_passes(rig, {{input_bytes(), 0}, {input_bytes(), output_bytes()}});
  }

  Work fused(Rig& rig, Views in, Views out) const override {
    std::vector<int64_t> shape = outputs[0].shape;
    shape.push_back(sizeof(RowSummary) / sizeof(float));
    return [in, out, options = LogpOptions{.softcap = softcap_},
            summary = rig.allocate(DType::kFloat32, shape)](const Execution& execution) {
      selected_logp(in[kLogits], in[kIds], {.logp = out[0], .summary = summary.view}, options,
                    execution);
      selected_logp_backward(in[kLogits], in[kIds], summary.view, {.logp = in[kUpstream]},
                             out[kGradient], options, execution);
    };
  }
};

class LogpTrain : public LogpWorkload {
  Heading heading() const override {
    return {"Selected LogP Training", "Selected log-probability, forward and backward.", 3};
  }

  int64_t peak_bytes(const Case& of) const override {
    const double logits = tensor_bytes(of, {"batch", "seq_len", "vocab"});
    const double upcast = 4 * product(of, {"batch", "seq_len", "vocab"});
    double extra = logits;
    // log_softmax's backward holds its result, the scattered upstream and its own gradient.
    // The soft cap's keeps its tanh too.
    if (of.provider == "native") extra = (softcap_of(of) ? 4 : 3) * upcast;
    if (of.provider == "compiled") extra += upcast;
    return saturated(logits + extra + 32 * product(of, {"batch", "seq_len"}));
  }

  std::unique_ptr<Problem> problem(const Case& of) const override {
    return std::make_unique<LogpTrainProblem>(of);
  }
};

}  // namespace

const Workload& logp_train_workload() {
  static const LogpTrain workload;
  return workload;
}

}  // namespace rollmark::bench
