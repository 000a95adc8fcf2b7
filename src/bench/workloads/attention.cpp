#include <algorithm>
#include <cmath>
#include <numeric>

#include "bench/sizes.h"
#include "bench/worker/problem.h"
#include "bench/workloads/attention_heads.h"
#include "reference/logp.h"

namespace rollmark::bench {
namespace {

constexpr int64_t kLongestContext = 4096;

std::vector<double> attend(std::span<const double> query, std::span<const double> keys,
                           std::span<const double> values) {
  const size_t width = query.size();
  std::vector<double> scores(keys.size() / width);
  for (size_t t = 0; t < scores.size(); ++t) {
    scores[t] = std::transform_reduce(query.begin(), query.end(), &keys[t * width], 0.0);
  }
  scores = reference::log_softmax(scores, {.temperature = std::sqrt(width)});
  std::vector<double> mixed(width);
  for (size_t t = 0; t < scores.size(); ++t) {
    const double weight = std::exp(scores[t]);
    for (size_t i = 0; i < width; ++i) mixed[i] += weight * values[t * width + i];
  }
  return mixed;
}

struct AttentionProblem : Problem {
  explicit AttentionProblem(const Case& of) {
    rows = of.shape.at("batch");
    const std::vector<int64_t> step{rows, of.shape.at("q_heads"), 1, of.shape.at("head_dim")};
    const std::vector<int64_t> cache = sizes(of, {"batch", "kv_heads", "context", "head_dim"});
    inputs = {{"q", dtype_of(of), step}, {"k", dtype_of(of), cache}, {"v", dtype_of(of), cache}};
    outputs = {{"output", dtype_of(of), step}};
  }

  void check(Row& row) const override {
    const int64_t kv_heads = inputs[1].shape[1];
    const int64_t context = inputs[1].shape[2];
    const int64_t group = inputs[0].shape[1] / kv_heads;
    for (int64_t head = row.index() * kv_heads; head < (row.index() + 1) * kv_heads; ++head) {
      const std::vector<double> keys = row.input(1).line(head * context, context);
      const std::vector<double> values = row.input(2).line(head * context, context);
      for (int64_t query = head * group; query < (head + 1) * group; ++query) {
        row.expect_line(0, query, attend(row.input(0).line(query), keys, values));
      }
    }
  }
};

class Attention : public Workload {
  Heading heading() const override { return {"Attention", "One decode step."}; }
  Ladder ladder() const override { return Ladder::kDecode; }
  std::vector<std::string> providers() const override { return {"native", "compiled"}; }

  std::optional<std::string> absent_from(const ModelProfile& model) const override {
    return without_heads(model);
  }

  Shape shape(const Point& at) const override {
    const int64_t context = at.model.context_length.value_or(kLongestContext);
    return with_heads({{"batch", at.batch}, {"context", std::min(context, kLongestContext)}},
                      at.model);
  }

  int64_t peak_bytes(const Case& of) const override {
    return saturated(2 * tensor_bytes(of, {"batch", "kv_heads", "context", "head_dim"}) +
                     2 * tensor_bytes(of, {"batch", "q_heads", "head_dim"}));
  }

  std::unique_ptr<Problem> problem(const Case& of) const override {
    return std::make_unique<AttentionProblem>(of);
  }
};

}  // namespace

const Workload& attention_workload() {
  static const Attention workload;
  return workload;
}

}  // namespace rollmark::bench
