#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/integers.h"
#include "bench/sizes.h"
#include "bench/worker/verify.h"
#include "bench/workloads/linear/floor.h"
#include "bench/workloads/linear/memo.h"
#include "bench/workloads/linear/memory.h"
#include "bench/workloads/sampling/problem.h"
#include "bench/workloads/sampling/workload.h"
#include "reference/product.h"
#include "rollmark/linear_sample.h"

namespace rollmark::bench {
namespace {

enum InputIndex : uint8_t { kHidden, kWeight };

/// The likeliest of 100,000 tokens then has about a twentieth of the probability.
constexpr double kLogitDeviation = 3;
constexpr int64_t kSmallHidden = 64;
constexpr int64_t kBlockLines = 64;
constexpr size_t kRememberedRows = 80;
constexpr double kMostValues = 0x1p56;  // More would overflow the op's integer sizes.

/// In float64, for each of these rows of hidden states. It streams the weight once, on all cores.
std::vector<std::vector<double>> head_logits(const Reader& hidden, const Reader& weight,
                                             std::span<const int64_t> rows) {
  const int64_t size = weight.width();
  const int64_t count = std::ssize(rows);
  std::vector<double> columns(size * count);
  for (int64_t i = 0; i < count; ++i) {
    const std::vector<double> state = hidden.line(rows[i]);
    for (int64_t j = 0; j < size; ++j) columns[j * count + i] = state[j];
  }
  std::vector logits(count, std::vector<double>(weight.lines()));
  const int64_t blocks = count == 0 ? 0 : ceil_div(weight.lines(), kBlockLines);
  parallel_for(blocks, threads_for(blocks), [&](int64_t /*thread*/, int64_t block) {
    const int64_t first = block * kBlockLines;
    const int64_t lines = std::min(kBlockLines, weight.lines() - first);
    std::vector<double> products(lines * count);
    reference::add_product(weight.line(first, lines), columns, size, products);
    for (int64_t i = 0; i < lines * count; ++i) logits[i % count][first + i / count] = products[i];
  });
  return logits;
}

/// Lines of `size` values that start with these, and are otherwise 0.
std::vector<double> first_column(std::span<const double> values, int64_t size) {
  std::vector<double> lines(values.size() * size);
  for (size_t i = 0; i < values.size(); ++i) lines[i * size] = values[i];
  return lines;
}

std::vector<Input> head_inputs(const Case& of) {
  const auto scale = static_cast<float>(kLogitDeviation / number(of, "scale") /
                                        std::sqrt(product(of, {"hidden"})));
  return {{"hidden", dtype_of(of), sizes(of, {"batch", "hidden"})},
          {"weight", dtype_of(of), sizes(of, {"vocab", "hidden"}), {.scale = scale}}};
}

class FromHidden : public SamplingProblem {
 public:
  explicit FromHidden(const Case& of) : SamplingProblem(of, head_inputs(of)) {
    flops = 2 * product(of, {"batch", "hidden", "vocab"});
  }

  // A case's providers get the same inputs, so most of their rows need no pass over the weight.
  std::any expect(const Evidence& evidence, std::span<const int64_t> checked) const override {
    static Memo<std::vector<double>> memo(kRememberedRows);
    const Reader& hidden = evidence.inputs[kHidden];
    const Reader& weight = evidence.inputs[kWeight];
    const std::string head = hidden.fingerprint() + weight.fingerprint();
    const auto key = [&](int64_t row) { return fmt::format("{} {}", head, row); };
    KnownLogits known;
    std::vector<int64_t> missing;
    for (const int64_t row : checked) {
      if (const std::vector<double>* logits = memo.find(key(row))) {
        known[row] = *logits;
      } else {
        missing.push_back(row);
      }
    }
    const std::vector<std::vector<double>> computed = head_logits(hidden, weight, missing);
    for (size_t i = 0; i < missing.size(); ++i) {
      known[missing[i]] = memo.keep(key(missing[i]), computed[i]);
    }
    return known;
  }

  Work products(Rig& rig) const override { return bare_products(rig, of(), {.forward = rows}); }

  std::string fused_backend(Views in) const override {
    return plan_linear_sample({in[kHidden], in[kWeight]}).path;
  }

  Work fused(Rig& rig, Views in, Views out) const override {
    const LinearInputs head{in[kHidden], in[kWeight]};
    const int64_t bytes = plan_linear_sample(head).recommended_bytes;
    return [=, memory = rig.allocate(DType::kBool, std::array{bytes}), results = written(out),
            settings = options(in)](const Execution& execution) {
      const std::span workspace(static_cast<std::byte*>(memory.view.data), bytes);
      linear_sample(head, results, workspace, settings, execution);
    };
  }

 protected:
  // The hidden states pick the weight's first column.
  std::vector<Patch> patches_for(const Design& design, int64_t first_row) const override {
    const int64_t size = of().shape.at("hidden");
    const int64_t vocab = of().shape.at("vocab");
    const int64_t period = std::ssize(design.bulk);
    const int64_t rest = vocab % period;
    std::vector<Patch> patches{
        {kHidden, 0, {0}, first_row * size},
        {kHidden, first_row * size, first_column(std::array{1.0}, size), rows - first_row},
        {kWeight, 0, first_column(design.bulk, size), vocab / period},
        {kWeight, (vocab - rest) * size, first_column(std::span(design.bulk).first(rest), size)}};
    for (const auto& [id, logit] : design.spikes) patches.push_back({kWeight, id * size, {logit}});
    return patches;
  }

  std::unique_ptr<SamplingProblem> repeating(Case of,
                                             const std::vector<double>& logits) const override {
    const int64_t size = std::min(of.shape.at("hidden"), kSmallHidden);
    of.shape["hidden"] = size;
    auto problem = std::make_unique<FromHidden>(of);
    problem->inputs[kHidden].pattern = first_column(std::array{1.0}, size);
    problem->inputs[kWeight].pattern = first_column(logits, size);
    return problem;
  }

  bool computes_logits() const override { return true; }
};

class LinearSampling : public SamplingWorkload {
  Heading heading() const override {
    return {"Linear Sampling", "The output projection and the draw of a token together.", 3};
  }
  Shape shape(const Point& at) const override {
    return {{"batch", at.batch}, {"hidden", at.model.hidden_size}, {"vocab", at.vocab}};
  }

  int64_t peak_bytes(const Case& of) const override { return peak_bytes_on(of, Hardware::kHopper); }

  int64_t peak_bytes_on(const Case& of, Hardware hardware) const override {
    const double head =
        tensor_bytes(of, {"batch", "hidden"}) + tensor_bytes(of, {"vocab", "hidden"});
    const double logits = tensor_bytes(of, {"batch", "vocab"});
    if (std::max(head, logits) > kMostValues) return saturated(kInfinity);
    double extra = sampler_bytes(of);
    if (of.provider == kFused) {
      extra += static_cast<double>(linear::plan_sample(op_sizes(of, hardware)).recommended_bytes);
    } else if (of.provider == "native" || of.provider == "compiled") {
      extra += logits;
    }
    return saturated(head + extra);
  }

  std::unique_ptr<Problem> problem(const Case& of) const override {
    return std::make_unique<FromHidden>(of);
  }
};

}  // namespace

const Workload& linear_sampling_workload() {
  static const LinearSampling workload;
  return workload;
}

}  // namespace rollmark::bench
