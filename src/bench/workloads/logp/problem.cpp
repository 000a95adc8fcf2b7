#include "bench/workloads/logp/problem.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bench/sizes.h"
#include "bench/workloads/logp/ids.h"
#include "bench/workloads/logp/scratch.h"
#include "bench/workloads/logp/traps.h"
#include "records/error_bounds.h"
#include "reference/convert.h"

namespace rollmark::bench {
namespace {

constexpr int kLogits = 0;
constexpr int kIds = 1;
constexpr int kSupport = 2;
constexpr int kLogp = 0;
constexpr int kGradient = 1;

/// As a float16 loss is scaled, or small gradients would underflow.
constexpr double kUpstreamMean = 64;
/// A prime, so that no kernel's tiles line up with a trap's repeated noise.
constexpr int64_t kNoisePeriod = 1021;

/// The logits that a row is normalised over.
struct Candidates {
  std::vector<int64_t> columns;  ///< Empty if they are the whole row.
  std::vector<double> logits;
  int64_t selected = 0;  ///< The id's place among them.
};

class LogpProblem : public Problem {
 public:
  LogpProblem(const Case& of, Passes passes)
      : case_(of),
        scaling_(scaling_of(of)),
        ours_(of.provider == kFused),
        trains_(passes == Passes::kWithBackward),
        has_support_(support_of(of) > 0),
        upstream_(has_support_ ? 3 : 2) {
    const std::vector<int64_t> tokens = sizes(of, {"batch", "seq_len"});
    Ids ids = make_ids(of, 1);
    inputs = {logits_input(of, sizes(of, {"batch", "seq_len", "vocab"})), std::move(ids.token_ids)};
    inputs[kLogits].distribution.scale /= static_cast<float>(scaling_.scale);
    if (ids.support) inputs.push_back(std::move(*ids.support));
    outputs = {{"logp", DType::kFloat32, tokens, !ours_}};
    rows = of.tokens();
    if (!trains_) return;
    inputs[kLogits].role = Role::kDifferentiated;
    const auto mean = static_cast<float>(usual_upstream());
    inputs.push_back(
        {"upstream", DType::kFloat32, tokens, {.scale = mean / 8, .shift = mean}, Role::kUpstream});
    outputs.push_back({"gradient", dtype_of(of), inputs[kLogits].shape});
  }

  void check(Row& row) const override {
    const Candidates candidates = candidates_of(row);
    const std::vector<double> logp = reference::log_softmax(candidates.logits, scaling_);
    const double expected = logp[candidates.selected];
    const double got = row.result(kLogp);
    double bound = ours_ ? our_logp_bound(expected)
                         : peer_logp_bound(expected, static_cast<double>(logp.size()));
    if (!ours_ && holds_16_bits(got)) {
      // Such a result may be the difference of two numbers that were both rounded.
      const double logsumexp = scaling_.capped(candidates.logits[candidates.selected]) - expected;
      bound = std::max(bound,
                       relative_bound(DType::kBFloat16) * std::max(-expected, std::abs(logsumexp)));
    }
    row.expect_near(kLogp, got, expected, bound);
    if (trains_) check_gradient(row, candidates, logp);
  }

  std::vector<Challenge> challenges(std::span<const Reader> /*inputs*/,
                                    uint64_t seed) const override {
    std::vector<Trap> traps = ordinary_traps(case_, trains_, 1);
    std::ranges::copy(extreme_traps(case_), std::back_inserter(traps));
    std::vector<int64_t> every_row(rows);
    std::iota(every_row.begin(), every_row.end(), 0);
    std::vector<Challenge> all;
    for (const std::map<int64_t, Trap>& placed : place(traps, every_row)) {
      Challenge& challenge = all.emplace_back();
      for (const auto& [row, trap] : placed) {
        challenge.rows[row] = trap.what;
        set_trap(challenge.patches, row, trap, seed);
      }
    }
    return all;
  }

  Work floor(Rig& rig) const override {
    if (has_support_) {
      const int64_t place_bytes = size_of(DType::kInt32) + size_of(inputs[kLogits].dtype);
      const int64_t read = rows * support_of(case_) * place_bytes;
      return trains_ ? read_then_fill(rig, {read, output_bytes()}) : plain_passes(rig, {{read, 0}});
    }
    if (!trains_) return Problem::floor(rig);
    // The backward cannot start before the forward has ended.
    return plain_passes(rig, {{input_bytes(), 0}, {input_bytes(), output_bytes()}});
  }

  Work fused(Rig& rig, Views in, Views out) const override {
    Scratch scratch(rig);
    LogpOptions options{.softcap = scaling_.softcap, .scale = scaling_.scale};
    if (has_support_) options.support = in[kSupport];
    LogpOutputs results{.logp = out[kLogp],
                        .gathered = scratch.gathered(rows, 1, support_of(case_))};
    if (!trains_) {
      return [in, results, options, scratch](const Execution& execution) {
        score(in[kLogits], in[kIds], results, options, execution);
      };
    }
    if (!has_support_) results.summary = scratch.tensor(DType::kFloat32, {rows, kSummaryFloats});
    const std::span workspace = scratch.bytes(plan_score_backward(in[kLogits], in[kIds], options));
    return [in, out, results, options, workspace, scratch,
            upstream = in[upstream_]](const Execution& execution) {
      score(in[kLogits], in[kIds], results, options, execution);
      score_backward(in[kLogits], in[kIds], {results.summary, results.gathered}, {.logp = upstream},
                     out[kGradient], workspace, options, execution);
    };
  }

 private:
  double usual_upstream() const { return kUpstreamMean / scaling_.scale; }

  Candidates candidates_of(const Row& row) const {
    std::vector<double> logits = row.input(kLogits).line(row.index());
    const auto id = static_cast<int64_t>(row.input(kIds).at(row.index()));
    if (!has_support_) return {.logits = std::move(logits), .selected = id};
    Candidates some{.columns = ids_in(row.input(kSupport), row.index())};
    for (const int64_t column : some.columns) some.logits.push_back(logits[column]);
    some.selected = std::ranges::find(some.columns, id) - some.columns.begin();
    return some;
  }

  void check_gradient(Row& row, const Candidates& candidates, std::span<const double> logp) const {
    const double upstream = row.input(upstream_).at(row.index());
    std::vector<double> expected = reference::logit_gradient(candidates.logits, candidates.selected,
                                                             {.logp = upstream}, scaling_);
    const double base = relative_bound(outputs[kGradient].dtype);
    const double bound =
        ours_ ? base : peer_bound(base, plain_error(expected, logp, candidates.selected));
    int64_t id = candidates.selected;
    if (has_support_) {
      std::vector<double> whole(row.input(kLogits).width());
      for (size_t i = 0; i < expected.size(); ++i) whole[candidates.columns[i]] = expected[i];
      expected = std::move(whole);
      id = candidates.columns[id];
    }
    // The target's column is by far the largest, and would hide the rest.
    const std::vector<double> got =
        row.expect_line(kGradient, row.index(), expected, id, bound - base);
    const double unit = std::abs(upstream) * scaling_.scale;
    if (unit == 0) return row.expect_near(kGradient, got[id], 0, 0);
    row.expect_near(kGradient, got[id] / unit, expected[id] / unit, base);
  }

  /// The share of its norm by which plain PyTorch's gradient may be off, the target's column aside.
  /// Its backward takes the exponential of log-probabilities that were rounded to the case's type.
  double plain_error(std::span<const double> gradient, std::span<const double> logp,
                     int64_t selected) const {
    const DType dtype = inputs[kLogits].dtype;
    double error = 0;
    double norm = 0;
    for (int64_t i = 0; i < std::ssize(gradient); ++i) {
      if (i == selected) continue;
      const double off = gradient[i] * rounding_error(dtype, logp[i]);
      error += off * off;
      norm += gradient[i] * gradient[i];
    }
    return rounding_error(dtype, 1) + (norm == 0 ? 0 : std::sqrt(error / norm));
  }

  void set_trap(std::vector<Patch>& patches, int64_t row, const Trap& trap, uint64_t seed) const {
    const int64_t vocab = case_.shape.at("vocab");
    std::vector<double> logits = noise(kNoisePeriod, seed, row);
    for (double& logit : logits) logit = (trap.shift + trap.deviation * logit) / scaling_.scale;
    add_tiling(patches, kLogits, row * vocab, vocab, logits);
    if (trap.raised) {
      patches.push_back(
          {kLogits, row * vocab + *trap.raised, {trap.raised_logit / scaling_.scale}});
    }
    const TrapIds ids = ids_of(trap, case_, 1);
    patches.push_back({kIds, row, ids.tokens});
    if (has_support_) patches.push_back({kSupport, row * std::ssize(ids.support), ids.support});
    if (trains_) patches.push_back({upstream_, row, {trap.upstream * usual_upstream()}});
  }

  Case case_;
  reference::Scaling scaling_;
  bool ours_;
  bool trains_;
  bool has_support_;
  int upstream_;  ///< Its place among the inputs.
};

}  // namespace

Setting distribution_setting() {
  return {.name = "distribution",
          .default_value = "peaked",
          .help = "Of the logits: peaked like a model's, or flat",
          .words = {"peaked", "flat"},
          .is_keyword = false,
          .always_recorded = true};
}

Setting softcap_setting() {
  return {.name = "softcap",
          .default_value = "off",
          .help = "Caps logits at this size, by tanh",
          .numbers = Range{1, 1000},
          .words = {"off"},
          .of_model = &ModelProfile::final_logit_softcap};
}

Setting scale_setting() {
  return {.name = "scale",
          .default_value = 1.0,
          .help = "Multiplies the logits, before any soft cap",
          .numbers = Range{1e-3, 100},
          .of_model = &ModelProfile::logit_scale};
}

std::optional<double> softcap_of(const Case& of) {
  return is_set_to(of, "softcap", "off") ? std::nullopt : std::optional(number(of, "softcap"));
}

reference::Scaling scaling_of(const Case& of) {
  return {.softcap = softcap_of(of), .scale = number(of, "scale")};
}

Input logits_input(const Case& of, std::vector<int64_t> shape) {
  const bool flat = is_set_to(of, "distribution", "flat");
  return {"logits",
          dtype_of(of),
          std::move(shape),
          {.kind = flat ? Distribution::Kind::kNormal : Distribution::Kind::kPeaked}};
}

bool holds_16_bits(double value) {
  return value == reference::round_to(DType::kBFloat16, value) ||
         value == reference::round_to(DType::kFloat16, value);
}

Work read_then_fill(Rig& rig, Traffic bytes) {
  return
      [&runtime = rig.runtime(), read = plain_passes(rig, {{bytes.read, 0}}),
       memory = rig.allocate(DType::kBool, std::array{bytes.written})](const Execution& execution) {
        read(execution);
        runtime.fill(memory.view.data, 0, memory.bytes(), execution);
      };
}

std::unique_ptr<Problem> logp_problem(const Case& of, Passes passes) {
  return std::make_unique<LogpProblem>(of, passes);
}

std::vector<Setting> LogpWorkload::settings() const {
  return {distribution_setting(), scale_setting(), softcap_setting(), support_setting(),
          id_distribution_setting()};
}

bool LogpWorkload::copies_logits(const Case& of) {
  return dtype_of(of) != DType::kFloat32 || softcap_of(of) || number(of, "scale") != 1;
}

double LogpWorkload::support_bytes(const Case& of) {
  const double per_place = of.provider == kFused ? 16 : 32;
  return per_place * number(of, "support") * product(of, {"batch", "seq_len"});
}

}  // namespace rollmark::bench
