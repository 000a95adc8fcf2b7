#include <algorithm>
#include <cmath>

#include "bench/sizes.h"
#include "bench/worker/problem.h"
#include "bench/workloads/attention_heads.h"

namespace rollmark::bench {
namespace {

constexpr double kBase = 10000;

// [1, seq_len, head_dim] with both halves alike, as transformers lays it out. Positions start at 1,
// since position 0 turns nothing.
Input table(const Case& of, const char* name, double (*wave)(double)) {
  const int64_t seq_len = of.shape.at("seq_len");
  const int64_t half = of.shape.at("head_dim") / 2;
  Input input{name, dtype_of(of), {1, seq_len, 2 * half}};
  for (int64_t position = 1; position <= seq_len; ++position) {
    for (int64_t i = 0; i < 2 * half; ++i) {
      const double exponent = static_cast<double>(i % half) / static_cast<double>(half);
      input.pattern.push_back(wave(static_cast<double>(position) / std::pow(kBase, exponent)));
    }
  }
  return input;
}

struct RopeProblem : Problem {
  explicit RopeProblem(const Case& of) {
    inputs = {{"q", dtype_of(of), sizes(of, {"batch", "q_heads", "seq_len", "head_dim"})},
              {"k", dtype_of(of), sizes(of, {"batch", "kv_heads", "seq_len", "head_dim"})},
              table(of, "cos", [](double angle) { return std::cos(angle); }),
              table(of, "sin", [](double angle) { return std::sin(angle); })};
    outputs = {{"q", dtype_of(of), inputs[0].shape}, {"k", dtype_of(of), inputs[1].shape}};
    rows = of.tokens();
  }

  void check(Row& row) const override {
    const int64_t seq_len = inputs[0].shape[2];
    const auto [sequence, position] = std::div(row.index(), seq_len);
    const std::vector<double> cos = row.input(2).line(position);
    const std::vector<double> sin = row.input(3).line(position);
    const size_t half = cos.size() / 2;
    for (const int which : {0, 1}) {
      const int64_t heads = inputs[which].shape[1];
      for (int64_t head = 0; head < heads; ++head) {
        const int64_t line = (sequence * heads + head) * seq_len + position;
        const std::vector<double> x = row.input(which).line(line);
        std::vector<double> turned(x.size());
        for (size_t i = 0; i < x.size(); ++i) {
          turned[i] = x[i] * cos[i] + (i < half ? -x[i + half] : x[i - half]) * sin[i];
        }
        row.expect_line(which, line, turned);
      }
    }
  }
};

class Rope : public Workload {
  Heading heading() const override { return {"RoPE"}; }
  Ladder ladder() const override { return Ladder::kTokens; }
  std::vector<std::string> providers() const override { return {"native", "compiled"}; }

  std::optional<std::string> absent_from(const ModelProfile& model) const override {
    if (model.head_dim.value_or(0) % 2 == 0) return without_heads(model);
    return model.name + " has an odd head size, which cannot be rotated by halves.";
  }

  Shape shape(const Point& at) const override {
    return with_heads({{"batch", at.batch}, {"seq_len", at.seq_len}}, at.model);
  }

  int64_t peak_bytes(const Case& of) const override {
    const double q = tensor_bytes(of, {"batch", "q_heads", "seq_len", "head_dim"});
    const double k = tensor_bytes(of, {"batch", "kv_heads", "seq_len", "head_dim"});
    // Eager holds two products and their sum, for q and then for k.
    const double extra = of.provider == "native" ? std::max(3 * q, q + 3 * k) : q + k;
    return saturated(q + k + extra + 2 * tensor_bytes(of, {"seq_len", "head_dim"}));
  }

  std::unique_ptr<Problem> problem(const Case& of) const override {
    return std::make_unique<RopeProblem>(of);
  }
};

}  // namespace

const Workload& rope_workload() {
  static const Rope workload;
  return workload;
}

}  // namespace rollmark::bench
