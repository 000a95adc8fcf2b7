#include "linear.h"

#include <nanobind/stl/string.h>

#include "head.h"
#include "ops/linear/cache_growth.h"
#include "rollmark/linear.h"
#include "scoring.h"

namespace rollmark::python {
namespace {

LinearGradients gradients_of(const Call& call, Fields gradients) {
  return {.hidden = call.optional_output("grad_hidden", gradients.attr("hidden")),
          .weight = call.optional_output("grad_weight", gradients.attr("weight")),
          .bias = call.optional_output("grad_bias", gradients.attr("bias"))};
}

LinearCache cache_of(const Call& call, Fields cache, const TensorView& weight) {
  const auto field = [&](const auto& name) { return call.optional_view(name, cache.attr(name)); };
  const std::span<std::byte> sums = bytes_of(field("sums"));
  LinearCache kept{.complement = field("complement"),
                   .memory = sums.empty() ? bytes_of(field("exponentials")) : sums,
                   .frozen = !sums.empty()};
  if (const std::optional<TensorView> lent = field("lent")) {
    kept.grad_weight =
        TensorView::dense(lent->data, weight.dtype, {2 * lent->elements()}, lent->device);
  }
  return kept;
}

void run_forward(Fields head, Tensor token_ids, Fields scores, Fields saved, Fields cached,
                 const LogpArguments& arguments, std::optional<nb::handle> steps,
                 nb::handle reserve, int threads) {
  const Call call("linear_score", threads);
  PythonShards shards(steps);
  const LinearInputs inputs = inputs_of(call, head);
  const TensorView ids = call.view("token_ids", token_ids);
  const LogpOutputs out = logp_outputs(call, scores, saved);
  const LogpOptions options = logp_options(call, arguments, shards.if_any());
  const LinearCache cache = cache_of(call, cached, inputs.weight);
  run_in_workspace(call, plan_linear_score(inputs, ids, out, options, cache), reserve,
                   [&](std::span<std::byte> workspace, const Execution& execution) {
                     linear_score(inputs, ids, out, workspace, options, execution, cache);
                   });
}

void run_backward(Fields head, Tensor token_ids, Fields kept, Fields cached, Fields by_scores,
                  Fields by_inputs, const LogpArguments& arguments, nb::handle reserve,
                  int threads) {
  const Call call("linear_score_backward", threads);
  const LinearInputs inputs = inputs_of(call, head);
  const TensorView ids = call.view("token_ids", token_ids);
  const LogpSaved saved = logp_saved(call, kept);
  const LogpUpstream upstream = logp_upstream(call, by_scores);
  const LinearGradients gradients = gradients_of(call, by_inputs);
  const LogpOptions options = logp_options(call, arguments);
  const LinearCache cache = cache_of(call, cached, inputs.weight);
  const LinearPlan plan =
      plan_linear_score_backward(inputs, ids, upstream, gradients, options, cache);
  run_in_workspace(call, plan, reserve,
                   [&](std::span<std::byte> workspace, const Execution& execution) {
                     linear_score_backward(inputs, ids, saved, upstream, gradients, workspace,
                                           options, execution, cache);
                   });
}

LinearTraining training_of(Fields training) {
  const auto flag = [&](const char* field) { return nb::cast<bool>(training.attr(field)); };
  const auto limit = [&](const char* field) {
    return nb::cast<OptionalInteger>(training.attr(field));
  };
  return {.hidden = flag("hidden"),
          .weight = flag("weight"),
          .bias = flag("bias"),
          .cache_bytes = limit("cache_bytes"),
          .workspace_bytes = limit("workspace_bytes")};
}

std::tuple<int64_t, bool, bool> plan_cache(Fields head, Fields training, bool can_lend) {
  LinearTraining asked = training_of(training);
  asked.can_lend = can_lend;
  const LinearCachePlan plan = plan_linear_cache(inputs_of(Call("linear_score", 0), head), asked);
  return {plan.bytes, plan.lends, plan.frozen};
}

std::tuple<int64_t, int64_t, int64_t, bool> cache_growth(int gpu, int64_t vocab, int64_t hidden,
                                                         Fields training) {
  const linear::CacheGrowth growth =
      linear::cache_growth({DeviceKind::kCuda, gpu}, vocab, hidden, training_of(training));
  return {growth.fixed_bytes, growth.token_bytes, growth.default_tokens, growth.frozen};
}

std::string path(Fields tensors) {
  return plan_linear_logp(inputs_of(Call("linear_logp", 0), tensors)).path;
}

}  // namespace

void define_linear(nb::module_& module) {
  module.def("linear_score", run_forward);
  module.def("linear_score_backward", run_backward);
  module.def("plan_linear_cache", plan_cache);
  module.def("linear_cache_growth", cache_growth);
  module.def("linear_logp_path", path);
}

}  // namespace rollmark::python
