#include "bench/sizes.h"
#include "bench/workloads/logp/problem.h"
#include "bench/workloads/sampling/problem.h"
#include "bench/workloads/sampling/workload.h"

namespace rollmark::bench {
namespace {

class FromLogits : public SamplingProblem {
 public:
  explicit FromLogits(const Case& of)
      : SamplingProblem(of, {logits_input(of, sizes(of, {"batch", "vocab"}))}) {
    inputs[0].distribution.scale /= static_cast<float>(number(of, "scale"));
  }

  Work fused(Rig& /*rig*/, Views in, Views out) const override {
    return [in, results = written(out), settings = options(in)](const Execution& execution) {
      sample(in[0], results, settings, execution);
    };
  }

 protected:
  std::vector<Patch> patches_for(const Design& design, int64_t first_row) const override {
    const int64_t vocab = of().shape.at("vocab");
    return {{0, 0, {0}, first_row * vocab},
            {0, first_row * vocab, design.row(vocab), rows - first_row}};
  }

  std::unique_ptr<SamplingProblem> repeating(Case of,
                                             const std::vector<double>& logits) const override {
    auto problem = std::make_unique<FromLogits>(of);
    problem->inputs[0].pattern = logits;
    return problem;
  }
};

class Sampling : public SamplingWorkload {
  Heading heading() const override {
    return {"Sampling", "One token drawn from each row. Top-k 0 and top-p 1 mean off.", 5};
  }
  Shape shape(const Point& at) const override { return {{"batch", at.batch}, {"vocab", at.vocab}}; }

  std::vector<Setting> settings() const override {
    std::vector<Setting> all = SamplingWorkload::settings();
    all.push_back(distribution_setting());
    return all;
  }

  int64_t peak_bytes(const Case& of) const override {
    return saturated(tensor_bytes(of, {"batch", "vocab"}) + sampler_bytes(of));
  }

  std::unique_ptr<Problem> problem(const Case& of) const override {
    return std::make_unique<FromLogits>(of);
  }
};

}  // namespace

const Workload& sampling_workload() {
  static const Sampling workload;
  return workload;
}

}  // namespace rollmark::bench
