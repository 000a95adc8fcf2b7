// What the ops that start from hidden states share.
#pragma once

#include <span>

#include "call.h"
#include "rollmark/linear.h"

namespace rollmark::python {

inline LinearInputs inputs_of(const Call& call, Fields inputs) {
  return {.hidden = call.view("hidden", inputs.attr("hidden")),
          .weight = call.view("weight", inputs.attr("weight")),
          .bias = call.optional_view("bias", inputs.attr("bias"))};
}

/// Calls op(workspace, execution). `reserve` takes the bytes that are wanted, and returns a tensor.
template <class Op>
void run_in_workspace(const Call& call, const LinearPlan& plan, nb::handle reserve, const Op& op) {
  const nb::object tensor = reserve(plan.recommended_bytes);
  const TensorView memory = call.output("workspace", tensor);
  call.run(memory.device, [&](const Execution& execution) { op(bytes_of(memory), execution); });
}

}  // namespace rollmark::python
