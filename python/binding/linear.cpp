#include "linear.h"

#include <nanobind/stl/string.h>

#include "logp_arguments.h"
#include "rollmark/linear.h"

namespace rollmark::python {
namespace {

LinearInputs inputs_of(const Call& call, Fields inputs) {
  return {.hidden = call.view("hidden", inputs.attr("hidden")),
          .weight = call.view("weight", inputs.attr("weight")),
          .bias = call.optional_view("bias", inputs.attr("bias"))};
}

LinearGradients gradients_of(const Call& call, Fields gradients) {
  return {.hidden = call.optional_output("grad_hidden", gradients.attr("hidden")),
          .weight = call.optional_output("grad_weight", gradients.attr("weight")),
          .bias = call.optional_output("grad_bias", gradients.attr("bias"))};
}

/// Calls op(workspace, execution). `reserve` takes the bytes that are wanted, and returns a tensor.
template <class Op>
void run_in_workspace(const Call& call, const LinearPlan& plan, nb::handle reserve, const Op& op) {
  const nb::object tensor = reserve(plan.recommended_bytes);
  const TensorView memory = call.output("workspace", tensor);
  const std::span workspace(static_cast<std::byte*>(memory.data), memory.elements());
  call.run(memory.device, [&](const Execution& execution) { op(workspace, execution); });
}

void run_forward(Fields tensors, Tensor token_ids, Fields outputs, const LogpArguments& arguments,
                 nb::handle reserve, int threads) {
  const Call call("linear_logp", threads);
  const LinearInputs inputs = inputs_of(call, tensors);
  const TensorView ids = call.view("token_ids", token_ids);
  const LogpOutputs out = logp_outputs(call, outputs);
  const LogpOptions options = logp_options(call, arguments);
  run_in_workspace(call, plan_linear_logp(inputs), reserve,
                   [&](std::span<std::byte> workspace, const Execution& execution) {
                     linear_logp(inputs, ids, out, workspace, options, execution);
                   });
}

void run_backward(Fields tensors, Tensor token_ids, Tensor summary, Fields by_outputs,
                  Fields by_inputs, const LogpArguments& arguments, nb::handle reserve,
                  int threads) {
  const Call call("linear_logp_backward", threads);
  const LinearInputs inputs = inputs_of(call, tensors);
  const TensorView ids = call.view("token_ids", token_ids);
  const TensorView rows = call.view("summary", summary);
  const LogpUpstream upstream = logp_upstream(call, by_outputs);
  const LinearGradients gradients = gradients_of(call, by_inputs);
  const LogpOptions options = logp_options(call, arguments);
  run_in_workspace(call, plan_linear_logp_backward(inputs, gradients), reserve,
                   [&](std::span<std::byte> workspace, const Execution& execution) {
                     linear_logp_backward(inputs, ids, rows, upstream, gradients, workspace,
                                          options, execution);
                   });
}

std::string path(Fields tensors) {
  return plan_linear_logp(inputs_of(Call("linear_logp", 0), tensors)).path;
}

}  // namespace

void define_linear(nb::module_& module) {
  module.def("linear_logp", run_forward);
  module.def("linear_logp_backward", run_backward);
  module.def("linear_logp_path", path);
}

}  // namespace rollmark::python
