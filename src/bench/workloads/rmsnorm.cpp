#include <cmath>
#include <numeric>

#include "bench/sizes.h"
#include "bench/worker/problem.h"
#include "bench/workload.h"

namespace rollmark::bench {
namespace {

constexpr double kEpsilon = 1e-6;

struct RmsNormProblem : Problem {
  explicit RmsNormProblem(const Case& of) {
    const std::vector<int64_t> shape = sizes(of, {"batch", "seq_len", "hidden"});
    // Far from a mean square of 1, which would pass without being normalised.
    inputs = {{"x", dtype_of(of), shape, {.scale = 3, .shift = 0.5}},
              {"weight", dtype_of(of), sizes(of, {"hidden"}), {.scale = 0.25, .shift = 1}}};
    scalars = {{kEpsilon}};
    outputs = {{"output", dtype_of(of), shape}};
    rows = of.tokens();
  }

  void check(Row& row) const override {
    std::vector<double> x = row.input(0).line(row.index());
    const std::vector<double> weight = row.input(1).line(0);
    const double squares = std::inner_product(x.begin(), x.end(), x.begin(), 0.0);
    const double rms = std::sqrt(squares / static_cast<double>(x.size()) + kEpsilon);
    for (size_t i = 0; i < x.size(); ++i) x[i] *= weight[i] / rms;
    row.expect_line(0, row.index(), x);
  }
};

class RmsNorm : public Workload {
  Heading heading() const override { return {"RMSNorm"}; }
  Ladder ladder() const override { return Ladder::kTokens; }
  std::vector<std::string> providers() const override { return {"native", "compiled"}; }

  Shape shape(const Point& at) const override {
    return {{"batch", at.batch}, {"seq_len", at.seq_len}, {"hidden", at.model.hidden_size}};
  }

  int64_t peak_bytes(const Case& of) const override {
    return saturated(2 * tensor_bytes(of, {"batch", "seq_len", "hidden"}) +
                     tensor_bytes(of, {"hidden"}));
  }

  std::unique_ptr<Problem> problem(const Case& of) const override {
    return std::make_unique<RmsNormProblem>(of);
  }
};

}  // namespace

const Workload& rmsnorm_workload() {
  static const RmsNorm workload;
  return workload;
}

}  // namespace rollmark::bench
