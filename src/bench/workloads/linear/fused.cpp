// The linear workloads through our C++ API, with every buffer allocated beforehand.
#include <algorithm>

#include "bench/workloads/linear/problem.h"
#include "bench/workloads/logp/scratch.h"

namespace rollmark::bench {
namespace {

std::optional<TensorView> among(Views views, std::optional<int> at) {
  return at ? std::optional(views[*at]) : std::nullopt;
}

}  // namespace

std::string LinearProblem::fused_backend(Views in) const {
  if (!job_.is_dense()) return Problem::fused_backend(in) + "-sparse";
  return plan_linear_logp({in[kHidden], in[kWeight]}).path;
}

Work LinearProblem::fused(Rig& rig, Views in, Views out) const {
  Scratch scratch(rig);
  const LinearInputs head{in[kHidden], in[kWeight]};
  const TensorView& ids = in[kIds];
  const LogpOptions options{.mask = among(in, mask_),
                            .softcap = scaling_.softcap,
                            .scale = scaling_.scale,
                            .support = among(in, support_)};
  LogpOutputs results{.logp = out[kLogp],
                      .entropy = among(out, entropy_),
                      .gathered = scratch.gathered(rows, job_.ids_per_row, job_.support)};
  if (!support_) results.summary = scratch.tensor(DType::kFloat32, {rows, kSummaryFloats});
  const LogpUpstream upstream{among(in, upstream_), among(in, entropy_upstream_)};
  const LinearGradients gradients{among(out, grad_hidden_), among(out, grad_weight_)};

  LinearCache cache;
  if (job_.training && !support_) {
    const LinearCachePlan plan = plan_linear_cache(head, *job_.training);
    cache = {.complement = scratch.tensor(DType::kFloat32, {rows}),
             .memory = scratch.bytes(plan.bytes),
             .grad_weight = plan.lends ? gradients.weight : std::nullopt,
             .frozen = plan.frozen};
  }
  int64_t bytes = plan_linear_score(head, ids, results, options, cache).recommended_bytes;
  if (job_.training) {
    const LinearPlan plan =
        plan_linear_score_backward(head, ids, upstream, gradients, options, cache);
    bytes = std::max(bytes, plan.recommended_bytes);
  }
  const std::span workspace = scratch.bytes(bytes);
  return [=, scratch = std::move(scratch)](const Execution& execution) {
    linear_score(head, ids, results, workspace, options, execution, cache);
    if (!gradients.hidden) return;
    linear_score_backward(head, ids, {results.summary, results.gathered}, upstream, gradients,
                          workspace, options, execution, cache);
  };
}

}  // namespace rollmark::bench
