#include <cmath>

#include "bench/sizes.h"
#include "bench/worker/problem.h"
#include "bench/workload.h"

namespace rollmark::bench {
namespace {

struct SwiGluProblem : Problem {
  explicit SwiGluProblem(const Case& of) {
    const std::vector<int64_t> shape = sizes(of, {"batch", "seq_len", "intermediate"});
    inputs = {{"gate", dtype_of(of), shape}, {"up", dtype_of(of), shape}};
    outputs = {{"output", dtype_of(of), shape}};
    rows = of.tokens();
  }

  void check(Row& row) const override {
    const std::vector<double> gate = row.input(0).line(row.index());
    std::vector<double> up = row.input(1).line(row.index());
    for (size_t i = 0; i < up.size(); ++i) up[i] *= gate[i] / (1 + std::exp(-gate[i]));
    row.expect_line(0, row.index(), up);
  }
};

std::optional<int64_t> width(const ModelProfile& model) {
  return model.expert_intermediate_size ? model.expert_intermediate_size : model.intermediate_size;
}

class SwiGlu : public Workload {
  Heading heading() const override { return {"SwiGLU"}; }
  Ladder ladder() const override { return Ladder::kTokens; }
  std::vector<std::string> providers() const override { return {"native", "compiled"}; }

  std::optional<std::string> absent_from(const ModelProfile& model) const override {
    if (width(model)) return {};
    return model.name + " has no MLP, so it has no intermediate size.";
  }

  Shape shape(const Point& at) const override {
    return {{"batch", at.batch},
            {"seq_len", at.seq_len},
            {"intermediate", width(at.model).value_or(0)}};
  }

  int64_t peak_bytes(const Case& of) const override {
    const double tensors = of.provider == "native" ? 4 : 3;  // Eager keeps silu(gate) too.
    return saturated(tensors * tensor_bytes(of, {"batch", "seq_len", "intermediate"}));
  }

  std::unique_ptr<Problem> problem(const Case& of) const override {
    return std::make_unique<SwiGluProblem>(of);
  }
};

}  // namespace

const Workload& swiglu_workload() {
  static const SwiGlu workload;
  return workload;
}

}  // namespace rollmark::bench
