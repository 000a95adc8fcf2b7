// The arguments that score and linear_score share.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include <tuple>

#include "call.h"
#include "rollmark/logp.h"

namespace rollmark::python {

// Options come in the order of the ops' schemas, a per-row setting as a tensor and a scalar.
using LogpArguments = std::tuple<Tensor, Tensor, Tensor, double, int64_t, OptionalReal,
                                 OptionalInteger, OptionalInteger, double>;

/// Hands the steps that involve other processes to a Python object, if there is one.
class PythonShards : public Shards {
 public:
  explicit PythonShards(std::optional<nb::handle> steps) : steps_(steps.value_or(nb::handle())) {}

  Shards* if_any() { return steps_.is_valid() ? this : nullptr; }
  void sum_gathered() override { take("sum_gathered"); }
  void merge_summary() override { take("merge_summary"); }

 private:
  void take(const char* step) const {
    const nb::gil_scoped_acquire locked;
    steps_.attr(step)();
  }

  nb::handle steps_;
};

inline LogpOptions logp_options(const Call& call, const LogpArguments& arguments,
                                Shards* shards = nullptr) {
  const auto& [mask, support, temperatures, temperature, ignore_index, softcap, vocab_size,
               vocab_start, scale] = arguments;
  return {
      .temperature = call.per_row("temperature", temperatures, temperature),
      .mask = call.optional_view("mask", mask),
      .ignore_index = ignore_index,
      .softcap = softcap,
      .vocab_size = vocab_size,
      .vocab_start = vocab_start,
      .scale = scale,
      .support = call.optional_view("support", support),
      .shards = shards,
  };
}

inline LogpSaved logp_saved(const Call& call, Fields saved) {
  LogpSaved views{.summary = call.optional_view("summary", saved.attr("summary"))};
  if (const auto logits = call.optional_view("gathered", saved.attr("gathered"))) {
    views.gathered = {*logits, call.view("places", saved.attr("places"))};
  }
  return views;
}

inline LogpOutputs logp_outputs(const Call& call, Fields scores, Fields saved) {
  const auto wanted = [&](const auto& name) {
    return call.optional_output(name, scores.attr(name));
  };
  const LogpSaved kept = logp_saved(call, saved);
  return {.logp = call.output("logp", scores.attr("logp")),
          .entropy = wanted("entropy"),
          .summary = kept.summary,
          .logsumexp = wanted("logsumexp"),
          .log_sum_sq_probs = wanted("log_sum_sq_probs"),
          .mean_logit = wanted("mean_logit"),
          .top_token = wanted("top_token"),
          .gathered = kept.gathered};
}

inline LogpUpstream logp_upstream(const Call& call, Fields upstream) {
  return {.logp = call.optional_view("grad_logp", upstream.attr("logp")),
          .entropy = call.optional_view("grad_entropy", upstream.attr("entropy")),
          .logsumexp = call.optional_view("grad_logsumexp", upstream.attr("logsumexp"))};
}

}  // namespace rollmark::python
