#include "bench/workloads/logp/problem.h"

#include <algorithm>
#include <cmath>

#include "bench/sizes.h"
#include "records/error_bounds.h"
#include "reference/convert.h"
#include "reference/logp.h"
#include "rollmark/logp.h"

namespace rollmark::bench {
namespace {

bool holds_16_bits(double value) {
  return value == reference::round_to(DType::kBFloat16, value) ||
         value == reference::round_to(DType::kFloat16, value);
}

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
  return {"softcap", "off", "Caps logits at this size, by tanh", Range{1, 1000}, {"off"}};
}

std::optional<double> softcap_of(const Case& of) {
  return is_set_to(of, "softcap", "off") ? std::nullopt : std::optional(number(of, "softcap"));
}

Input logits_input(const Case& of, std::vector<int64_t> shape) {
  const bool flat = is_set_to(of, "distribution", "flat");
  return {"logits",
          dtype_of(of),
          std::move(shape),
          {.kind = flat ? Distribution::Kind::kNormal : Distribution::Kind::kPeaked}};
}

LogpProblem::LogpProblem(const Case& of) : softcap_(softcap_of(of)), ours_(of.provider == "fused") {
  const std::vector<int64_t> tokens = sizes(of, {"batch", "seq_len"});
  const Distribution ids{.kind = Distribution::Kind::kIds, .bound = of.shape.at("vocab")};
  inputs = {logits_input(of, sizes(of, {"batch", "seq_len", "vocab"})),
            {"token_ids", DType::kInt64, tokens, ids}};
  outputs = {{"logp", DType::kFloat32, tokens, !ours_}};
  rows = of.tokens();
}

void LogpProblem::check(Row& row) const {
  const std::vector<double> logits = row.input(kLogits).line(row.index());
  const auto id = static_cast<size_t>(row.input(kIds).at(row.index()));
  const reference::Scaling scaling{.softcap = softcap_};
  const double expected = reference::log_softmax(logits, scaling).at(id);
  const double got = row.result(0);
  double bound = ours_ ? our_logp_bound(expected)
                       : peer_logp_bound(expected, static_cast<double>(logits.size()));
  if (!ours_ && holds_16_bits(got)) {
    // Such a result may be the difference of two numbers that were both rounded.
    const double logsumexp = scaling.capped(logits[id]) - expected;
    bound = std::max(bound,
                     relative_bound(DType::kBFloat16) * std::max(-expected, std::abs(logsumexp)));
  }
  row.expect_near(0, got, expected, bound);
}

Work LogpProblem::fused(Rig& /*rig*/, Views in, Views out) const {
  return [in, written = LogpOutputs{out[0]},
          options = LogpOptions{.softcap = softcap_}](const Execution& execution) {
    selected_logp(in[kLogits], in[kIds], written, options, execution);
  };
}

}  // namespace rollmark::bench
