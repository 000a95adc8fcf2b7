#include "linear.h"

#include <nanobind/stl/string.h>

#include "head.h"
#include "logp_arguments.h"
#include "rollmark/linear.h"

namespace rollmark::python {
namespace {

LinearGradients gradients_of(const Call& call, Fields gradients) {
  return {.hidden = call.optional_output("grad_hidden", gradients.attr("hidden")),
          .weight = call.optional_output("grad_weight", gradients.attr("weight")),
          .bias = call.optional_output("grad_bias", gradients.attr("bias"))};
}

LinearCache cache_of(const Call& call, Fields cache, const TensorView& weight) {
  const auto in_use = [&](const char* field) -> std::optional<TensorView> {
    const nb::object tensor = cache.attr(field);
    if (nb::cast<int64_t>(tensor.attr("numel")()) == 0) return std::nullopt;
    return call.view(field, tensor);
  };
  LinearCache kept{.complement = in_use("complement")};
  const std::optional<TensorView> sums = in_use("sums");
  kept.frozen = sums.has_value();
  if (const std::optional<TensorView> memory = sums ? sums : in_use("exponentials")) {
    kept.memory = {static_cast<std::byte*>(memory->data),
                   static_cast<size_t>(memory->elements() * size_of(memory->dtype))};
  }
  if (const std::optional<TensorView> lent = in_use("lent")) {
    kept.grad_weight =
        TensorView::dense(lent->data, weight.dtype, {2 * lent->elements()}, lent->device);
  }
  return kept;
}

void run_forward(Fields tensors, Tensor token_ids, Fields outputs, Fields kept,
                 const LogpArguments& arguments, nb::handle reserve, int threads) {
  const Call call("linear_logp", threads);
  const LinearInputs inputs = inputs_of(call, tensors);
  const TensorView ids = call.view("token_ids", token_ids);
  const LogpOutputs out = logp_outputs(call, outputs);
  const LogpOptions options = logp_options(call, arguments);
  const LinearCache cache = cache_of(call, kept, inputs.weight);
  run_in_workspace(call, plan_linear_logp(inputs, cache), reserve,
                   [&](std::span<std::byte> workspace, const Execution& execution) {
                     linear_logp(inputs, ids, out, workspace, options, execution, cache);
                   });
}

void run_backward(Fields tensors, Tensor token_ids, Tensor summary, Fields kept, Fields by_outputs,
                  Fields by_inputs, const LogpArguments& arguments, nb::handle reserve,
                  int threads) {
  const Call call("linear_logp_backward", threads);
  const LinearInputs inputs = inputs_of(call, tensors);
  const TensorView ids = call.view("token_ids", token_ids);
  const TensorView rows = call.view("summary", summary);
  const LogpUpstream upstream = logp_upstream(call, by_outputs);
  const LinearGradients gradients = gradients_of(call, by_inputs);
  const LogpOptions options = logp_options(call, arguments);
  const LinearCache cache = cache_of(call, kept, inputs.weight);
  run_in_workspace(call, plan_linear_logp_backward(inputs, gradients, cache), reserve,
                   [&](std::span<std::byte> workspace, const Execution& execution) {
                     linear_logp_backward(inputs, ids, rows, upstream, gradients, workspace,
                                          options, execution, cache);
                   });
}

std::tuple<int64_t, bool, bool> plan(const LinearInputs& inputs, Fields training) {
  const auto flag = [&](const char* field) { return nb::cast<bool>(training.attr(field)); };
  const auto limit = [&](const char* field) {
    return nb::cast<OptionalInteger>(training.attr(field));
  };
  const LinearCachePlan planned =
      plan_linear_cache(inputs, {.hidden = flag("hidden"),
                                 .weight = flag("weight"),
                                 .bias = flag("bias"),
                                 .entropy = flag("entropy"),
                                 .cache_bytes = limit("cache_bytes"),
                                 .workspace_bytes = limit("workspace_bytes"),
                                 .can_lend = flag("can_lend")});
  return {planned.bytes, planned.lends, planned.frozen};
}

auto plan_for_tensors(Fields tensors, Fields training) {
  return plan(inputs_of(Call("linear_logp", 0), tensors), training);
}

/// For dense bfloat16 tensors that have no memory yet. A plan reads none.
auto plan_for_shapes(int gpu, int64_t tokens, int64_t vocab, int64_t hidden, Fields training) {
  alignas(16) static std::byte unread;
  const auto matrix = [&](int64_t rows) {
    return TensorView::dense(&unread, DType::kBFloat16, {rows, hidden}, {DeviceKind::kCuda, gpu});
  };
  return plan({matrix(tokens), matrix(vocab)}, training);
}

std::string path(Fields tensors) {
  return plan_linear_logp(inputs_of(Call("linear_logp", 0), tensors)).path;
}

}  // namespace

void define_linear(nb::module_& module) {
  module.def("linear_logp", run_forward);
  module.def("linear_logp_backward", run_backward);
  module.def("plan_linear_cache", plan_for_tensors);
  module.def("plan_dense_linear_cache", plan_for_shapes);
  module.def("linear_logp_path", path);
}

}  // namespace rollmark::python
