#include "bench/workloads/linear/problem.h"

#include <algorithm>
#include <cmath>

#include "bench/sizes.h"
#include "bench/workloads/linear/floor.h"
#include "bench/workloads/linear/reference.h"
#include "bench/workloads/logp/problem.h"
#include "records/error_bounds.h"

namespace rollmark::bench {
namespace {

enum InputIndex : uint8_t { kHidden, kWeight, kIds, kUpstream, kEntropyUpstream };
enum OutputIndex : uint8_t { kLogp, kEntropy };

/// With less, a row's softmax would be too flat to show in its hidden gradient.
constexpr float kLogitDeviation = 3;
constexpr int64_t kTokensWithWeightRows = 32;
/// Large enough that a peer's float16 logit gradients survive.
constexpr float kUpstreamMean = 8;
/// Prompts, padding and groups with no advantage come in long runs of rows.
constexpr int64_t kLongestRun = 512;
constexpr int64_t kFewestRuns = 8;

struct Expected {
  std::map<int64_t, TokenReference> tokens;
  std::map<int64_t, std::vector<double>> grad_weight;
};

/// `rows` with that share of its runs of 1 turned to 0, evenly, and never the first.
std::vector<double> without_share(std::vector<double> rows, double share) {
  const int64_t run = std::clamp<int64_t>(std::ssize(rows) / kFewestRuns, 1, kLongestRun);
  int64_t seen = 0;
  for (double& row : rows) {
    if (row == 0) continue;
    const int64_t index = seen++ / run;
    const auto dropped_before = [&](int64_t runs) { return std::floor(share * runs); };
    if (dropped_before(index + 1) > dropped_before(index)) row = 0;
  }
  return rows;
}

class LinearProblem : public Problem {
 public:
  LinearProblem(const Case& of, Passes passes)
      : case_(of),
        work_(of, passes),
        training_(training_of(of, passes)),
        allowance_(linear_allowance(of)),
        grad_hidden_(work_.has_entropy ? 2 : 1),
        grad_weight_(grad_hidden_ + 1) {
    const DType dtype = dtype_of(of);
    const std::vector<int64_t> tokens = sizes(of, {"batch", "seq_len"});
    const auto role = [](bool trained) {
      return trained ? Role::kDifferentiated : Role::kArgument;
    };
    const float scale = kLogitDeviation / std::sqrt(static_cast<float>(of.shape.at("hidden")));
    const Distribution ids{.kind = Distribution::Kind::kIds, .bound = of.shape.at("vocab")};
    inputs = {{"hidden", dtype, sizes(of, {"batch", "seq_len", "hidden"}), {}, role(work_.trains)},
              {"weight",
               dtype,
               sizes(of, {"vocab", "hidden"}),
               {.scale = scale},
               role(work_.trains_weight)},
              {"token_ids", DType::kInt64, tokens, ids}};
    outputs = {{"logp", DType::kFloat32, tokens, of.provider != kFused}};
    rows = of.tokens();
    const int64_t product_rows =
        work_.scored_rows() + work_.live_rows() * (work_.trains_weight ? 2 : 1);
    flops = 2 * static_cast<double>(product_rows) * product(of, {"hidden", "vocab"});

    if (work_.trains) add_upstream("upstream", kUpstreamMean);
    if (work_.has_entropy) {
      add_upstream("entropy upstream", kUpstreamMean / 4);
      outputs.push_back({"entropy", DType::kFloat32, tokens, of.provider != kFused});
    }
    if (work_.trains) outputs.push_back({"hidden gradient", dtype, inputs[kHidden].shape});
    if (work_.trains_weight) outputs.push_back({"weight gradient", dtype, inputs[kWeight].shape});
    if (number(of, "masked") > 0) {
      inputs.push_back({"mask", DType::kBool, tokens, {}, Role::kKeyword, work_.scored});
    }
  }

  std::any expect(const Evidence& evidence, std::span<const int64_t> checked) const override {
    const std::vector<Reader>& given = evidence.inputs;
    const LinearReaders in{given[kHidden],
                           given[kWeight],
                           given[kIds],
                           work_.trains ? &given[kUpstream] : nullptr,
                           work_.has_entropy ? &given[kEntropyUpstream] : nullptr,
                           work_.scored,
                           softcap_of(case_)};
    Expected expected{token_references(in, checked)};
    if (!work_.trains_weight) return expected;
    // In an id's row the selected term is most of the sum; in a likely token's, the softmax is.
    std::vector<int64_t> weight_rows;
    const int64_t step = (std::ssize(checked) - 1) / kTokensWithWeightRows + 1;
    for (int64_t i = 0; i < std::ssize(checked); i += step) {
      const TokenReference& token = expected.tokens.at(checked[i]);
      weight_rows.insert(weight_rows.end(), {token.id, token.likeliest});
    }
    const Reader* entropy = work_.has_entropy ? &evidence.outputs[kEntropy] : nullptr;
    expected.grad_weight = weight_gradients(in, evidence.outputs[kLogp], entropy, weight_rows);
    return expected;
  }

  // A masked row's results, and the hidden gradient of any row that is not live, are exactly 0.
  void check(Row& row) const override {
    const auto& expected = std::any_cast<const Expected&>(row.expected());
    const TokenReference& token = expected.tokens.at(row.index());
    const double bound = work_.scored[row.index()] * (kLinearLogpBound + allowance_);
    row.expect_near(kLogp, row.result(kLogp), token.logp, bound);
    if (work_.has_entropy) row.expect_near(kEntropy, row.result(kEntropy), token.entropy, bound);
    if (work_.trains) row.expect_line(grad_hidden_, row.index(), token.grad_hidden, {}, allowance_);
    for (const int64_t line : {token.id, token.likeliest}) {
      const auto found = expected.grad_weight.find(line);
      if (found == expected.grad_weight.end()) continue;
      if (work_.live[row.index()] == 1) {
        row.expect_line(grad_weight_, line, found->second, {}, allowance_);
      } else {
        check_untouched(row, line, found->second);
      }
    }
  }

  void check_whole(const Evidence& evidence) const override {
    if (!work_.trains_weight) return;
    const Reader& gradient = evidence.outputs[grad_weight_];
    gradient.written(0, gradient.width());
    gradient.written(gradient.elements() - gradient.width(), gradient.width());
  }

  Work products(Rig& rig) const override { return bare_products(rig, case_, work_); }

  std::string fused_backend(Views in) const override {
    return plan_linear_logp({in[kHidden], in[kWeight]}).path;
  }

  Work fused(Rig& rig, Views in, Views out) const override {
    std::vector<Buffer> held;
    const auto hold = [&](DType dtype, const std::vector<int64_t>& shape) {
      return held.emplace_back(rig.allocate(dtype, shape)).view;
    };
    const auto hold_bytes = [&](int64_t bytes) {
      return std::span(static_cast<std::byte*>(hold(DType::kBool, {bytes}).data), bytes);
    };
    const LinearInputs head{in[kHidden], in[kWeight]};
    LogpOptions options{.softcap = softcap_of(case_)};
    if (inputs.back().role == Role::kKeyword) options.mask = in.back();
    LogpOutputs results{.logp = out[kLogp],
                        .summary = hold(DType::kFloat32, {rows, kSummaryFloats})};
    LogpUpstream upstream;
    LinearGradients gradients;
    LinearCache cache;
    int64_t bytes = 0;
    if (work_.has_entropy) {
      results.entropy = out[kEntropy];
      upstream.entropy = in[kEntropyUpstream];
    }
    if (training_) {
      upstream.logp = in[kUpstream];
      gradients.hidden = out[grad_hidden_];
      if (work_.trains_weight) gradients.weight = out[grad_weight_];
      const LinearCachePlan plan = plan_linear_cache(head, *training_);
      cache = {.complement = hold(DType::kFloat32, {rows}), .frozen = plan.frozen};
      if (plan.bytes > 0) cache.memory = hold_bytes(plan.bytes);
      if (plan.lends) cache.grad_weight = gradients.weight;
      bytes = plan_linear_logp_backward(head, gradients, cache).recommended_bytes;
    }
    const std::span workspace =
        hold_bytes(std::max(bytes, plan_linear_logp(head, cache).recommended_bytes));
    return [=, held = std::move(held)](const Execution& execution) {
      linear_logp(head, in[kIds], results, workspace, options, execution, cache);
      if (!gradients.hidden) return;
      linear_logp_backward(head, in[kIds], *results.summary, upstream, gradients, workspace,
                           options, execution, cache);
    };
  }

 private:
  /// Different in each row. A masked row has one too, which must be ignored.
  void add_upstream(const char* name, float mean) {
    Input input{name,
                DType::kFloat32,
                outputs[kLogp].shape,
                {.scale = mean / 8, .shift = mean},
                Role::kUpstream};
    const bool has_zeros = work_.live != work_.scored;
    for (int64_t i = 0; has_zeros && i < rows; ++i) {
      const bool is_zero = work_.live[i] != work_.scored[i];
      input.pattern.push_back(is_zero ? 0 : mean * (1 + std::sin(i) / 4));
    }
    inputs.push_back(std::move(input));
  }

  /// A weight row to which a dead token must have added nothing. What is left there may be too
  /// small for float16, so the error is held against what the token would have added.
  void check_untouched(Row& row, int64_t line, const std::vector<double>& expected) const {
    const Reader& gradient = row.output(grad_weight_);
    const std::vector<double> got = gradient.written(line * gradient.width(), gradient.width());
    const auto [least, most] = std::ranges::minmax(expected);
    const double size = kUpstreamMean + std::max(-least, most);
    for (size_t i = 0; i < got.size(); ++i) {
      row.expect_near(grad_weight_, got[i] / size, expected[i] / size,
                      relative_bound(gradient.dtype()) + allowance_);
    }
  }

  Case case_;
  LinearWork work_;
  std::optional<LinearTraining> training_;
  double allowance_;
  int grad_hidden_;  ///< Among the outputs, where gradients follow the results.
  int grad_weight_;
};

}  // namespace

LinearWork::LinearWork(const Case& of, Passes passes)
    : trains(passes == Passes::kWithBackward),
      trains_weight(trains && training_of(of, passes)->weight),
      has_entropy(trains && training_of(of, passes)->entropy),
      scored(without_share(std::vector<double>(of.tokens(), 1), number(of, "masked"))),
      live(without_share(scored, trains ? number(of, "zero_gradient") : 0)) {}

std::optional<LinearTraining> training_of(const Case& of, Passes passes) {
  if (passes == Passes::kForward) return std::nullopt;
  LinearTraining training{.weight = is_set_to(of, "weight", "trained"),
                          .entropy = is_set_to(of, "entropy", "on")};
  if (is_set_to(of, "cache_bytes", "all")) {
    training.cache_bytes = kCacheAll;
  } else if (!is_set_to(of, "cache_bytes", "default")) {
    training.cache_bytes = static_cast<int64_t>(number(of, "cache_bytes"));
  }
  return training;
}

std::vector<Setting> LinearWorkload::settings() const {
  const auto share = [](const char* name, const char* help) {
    return Setting{name, 0.0, help, Range{0, 0.9}, {}, /*is_keyword=*/false};
  };
  const Setting masked = share("masked", "The share of a linear workload's rows that are masked");
  if (passes_ == Passes::kForward) return {masked, softcap_setting()};
  return {
      {.name = "cache_bytes",
       .default_value = "default",
       .help = "What our linear_logp may hold between its passes: default, all or a size",
       .numbers = Range{0, 0x1p50, Range::Kind::kBytes},
       .words = {"default", "all"},
       .provider = std::string(kFused)},
      {.name = "weight",
       .default_value = "trained",
       .help = "Whether the head's weight gets a gradient: trained or frozen",
       .words = {"trained", "frozen"},
       .is_keyword = false},
      masked,
      share("zero_gradient", "The share of its other rows whose upstream gradient is 0"),
      {"entropy", "off", "Whether the head's entropy is trained too: off or on", {}, {"off", "on"}},
      softcap_setting()};
}

std::unique_ptr<Problem> LinearWorkload::problem(const Case& of) const {
  return std::make_unique<LinearProblem>(of, passes_);
}

}  // namespace rollmark::bench
