#include "bench/workloads/sampling/problem.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "bench/sizes.h"
#include "bench/workloads/logp/problem.h"
#include "bench/workloads/sampling/rules.h"
#include "records/error_bounds.h"
#include "reference/logp.h"
#include "rollmark/sample.h"

namespace rollmark::bench {
namespace {

constexpr int kLogits = 0;
constexpr int kSeeds = 1;
constexpr int kToken = 0;
constexpr int kLogp = 1;
constexpr int kUnfilteredLogp = 2;

/// Logits that differ may be equal once a soft cap has been applied in float32.
constexpr double kCapRounding = 0x1p-21;

constexpr int64_t kSmallVocab = 128;
constexpr int64_t kMostDraws = 16384;
constexpr int64_t kFewestDraws = 16;

class SamplingProblem : public Problem {
 public:
  explicit SamplingProblem(const Case& of)
      : of_(of),
        ours_(of.provider == "fused"),
        softcap_(softcap_of(of)),
        settings_{number(of, "temperature"), static_cast<int64_t>(number(of, "top_k")),
                  number(of, "top_p"), number(of, "min_p")} {
    rows = of.shape.at("batch");
    inputs = {logits_input(of, sizes(of, {"batch", "vocab"}))};
    outputs = {{"token", DType::kInt64, {rows}, !ours_}};
    if (!ours_) return;
    // Our kernel is measured doing all that a rollout needs.
    inputs.push_back(
        {"seeds", DType::kInt64, {rows}, {.kind = Distribution::Kind::kIds, .bound = INT64_MAX}});
    outputs.push_back({"logp", DType::kFloat32, {rows}});
    outputs.push_back({"unfiltered_logp", DType::kFloat32, {rows}});
  }

  void check(Row& row) const override {
    const std::vector<double> logits = capped(row.input(kLogits).line(row.index()));
    const int64_t token = token_of(row);
    const auto expect_ours = [&](int which, double expected) {
      row.expect_near(which, row.result(which), expected, our_logp_bound(expected));
    };
    const bool greedy = settings_.temperature == 0;
    if (greedy) {
      const auto largest = std::ranges::max_element(logits);
      const double tie = softcap_ ? kCapRounding * std::abs(*largest) : 0;
      const bool must_be_first = ours_ && !softcap_;
      if (must_be_first ? token != largest - logits.begin() : logits[token] < *largest - tie) {
        refuse(token);
      }
      if (ours_) expect_ours(kLogp, 0);
    } else {
      const AllowedDraws allowed = allowed_from(logits);
      if (!allowed.allows(logits[token])) refuse(token);
      if (ours_) expect_ours(kLogp, allowed.nearest_logp(logits[token], row.result(kLogp)));
    }
    if (!ours_) return;
    const reference::Scaling scaling{.temperature = greedy ? 1 : settings_.temperature};
    expect_ours(kUnfilteredLogp, reference::log_softmax(logits, scaling)[token]);
  }

  std::vector<std::unique_ptr<Problem>> companions(uint64_t seed) const override;

  Work fused(Rig& /*rig*/, Views in, Views out) const override {
    const SampleOptions options{.temperature = settings_.temperature,
                                .top_k = settings_.top_k,
                                .top_p = settings_.top_p,
                                .min_p = settings_.min_p,
                                .seed = in[kSeeds],
                                .offset = int64_t{0},
                                .softcap = softcap_};
    const SampleOutputs written{out[kToken], out[kLogp], out[kUnfilteredLogp]};
    return [in, written, options](const Execution& execution) {
      sample(in[kLogits], written, options, execution);
    };
  }

 protected:
  AllowedDraws allowed_from(std::span<const double> logits) const {
    Leeway leeway = ours_ ? Leeway::ours() : Leeway::peer(inputs[kLogits].dtype);
    if (softcap_) leeway.rounding += kCapRounding;
    return {logits, settings_, leeway};
  }

  std::vector<double> capped(std::vector<double> logits) const {
    for (double& logit : logits) logit = reference::Scaling{.softcap = softcap_}.capped(logit);
    return logits;
  }

  static int64_t token_of(const Row& row) {
    const double token = row.result(kToken);
    if (token < 0 || token >= static_cast<double>(row.input(kLogits).width())) {
      throw WrongAnswer(fmt::format("drew token {}, which is outside the vocabulary", token));
    }
    return static_cast<int64_t>(token);
  }

  [[noreturn]] static void refuse(int64_t token) {
    throw WrongAnswer(fmt::format("drew token {}, which is outside the allowed set", token));
  }

 private:
  Case of_;
  bool ours_;
  std::optional<double> softcap_;
  SamplingSettings settings_;
};

// Many draws from one row, which follows Zipf's law at the case's temperature.
class FrequencyProblem : public SamplingProblem {
 public:
  FrequencyProblem(const Case& of, double exponent, const Distribution& shuffle)
      : SamplingProblem(of) {
    const double scale = std::min(exponent * number(of, "temperature"), 1e3);  // Fits float16.
    std::vector<double>& row = inputs[kLogits].pattern;
    for (int64_t rank = 0; rank < of.shape.at("vocab"); ++rank) {
      row.push_back(-scale * std::log1p(rank));
      std::swap(row[rank], row[shuffle.id(rank) % (rank + 1)]);
    }
  }

  void check(Row& row) const override { token_of(row); }

  void check_whole(const Evidence& evidence) const override {
    const std::vector<double> logits = capped(evidence.inputs[kLogits].line(0));
    const AllowedDraws allowed = allowed_from(logits);
    std::vector<int64_t> counts(logits.size());
    for (const double drawn : evidence.outputs[kToken].values(0, rows)) {
      const auto token = static_cast<int64_t>(drawn);
      if (!allowed.allows(logits.at(token))) refuse(token);
      ++counts[token];
    }
    allowed.check_frequencies(counts);
  }
};

std::vector<std::unique_ptr<Problem>> SamplingProblem::companions(uint64_t seed) const {
  std::vector<std::unique_ptr<Problem>> small;
  if (settings_.temperature == 0) return small;
  const int64_t full = of_.shape.at("vocab");
  const int64_t vocab = std::min(full, std::max(kSmallVocab, 2 * std::min(settings_.top_k, full)));
  Case shrunk = of_;
  shrunk.shape = {{"batch", std::clamp(kMostDraws * kSmallVocab / vocab, kFewestDraws, kMostDraws)},
                  {"vocab", vocab}};
  // A steep row shows a wrong temperature. A gentle one keeps several tokens under any filter.
  for (const double exponent : {1.5, 0.3}) {
    const Distribution shuffle{.seed = seed, .stream = small.size(), .bound = INT64_MAX};
    small.push_back(std::make_unique<FrequencyProblem>(shrunk, exponent, shuffle));
  }
  return small;
}

}  // namespace

std::unique_ptr<Problem> sampling_problem(const Case& of) {
  return std::make_unique<SamplingProblem>(of);
}

}  // namespace rollmark::bench
