#include "kernels/linear_call.h"

#include <cmath>

#include "kernels/workspace.h"
#include "reference/convert.h"

namespace rollmark::test {
namespace {

constexpr int64_t kHiddenPeriod = 7;
constexpr int64_t kWeightPeriod = 263;

LogpOptions options_of(const LinearCall& call, Operands& operands) {
  LogpOptions options{.temperature = operands.reals(call.temperature),
                      .softcap = call.softcap,
                      .vocab_size = call.vocab_size,
                      .vocab_start = call.vocab_start};
  if (!call.mask.empty()) options.mask = operands.flags(call.mask);
  return options;
}

}  // namespace

LinearInputs LinearCall::inputs() const {
  LinearInputs inputs{hidden.view, weight.view};
  if (bias) {
    const TensorView& row = bias->view;
    inputs.bias = TensorView{row.data, row.dtype, row.device, 1, {row.shape[1]}, {row.strides[1]}};
  }
  return inputs;
}

LinearTraining LinearCall::training() const {
  return {.hidden = trains_hidden,
          .weight = trains_weight,
          .bias = bias.has_value(),
          .entropy = !upstream.entropy.empty(),
          .cache_bytes = cache_bytes,
          .can_lend = false};
}

std::vector<Row> normal_rows(int64_t period, int64_t columns, double deviation) {
  std::vector<Row> rows(period);
  for (int64_t i = 0; i < period; ++i) {
    rows[i] = make_row(Pattern::kFlat, columns, period * 1000 + i);
    for (double& value : rows[i]) value *= deviation;
  }
  return rows;
}

LinearCall linear_call(DType dtype, int64_t tokens, int64_t hidden, int64_t vocab) {
  return {{dtype, normal_rows(kHiddenPeriod, hidden, 1), Layout::dense(tokens, hidden)},
          {dtype, normal_rows(kWeightPeriod, hidden, 3 / std::sqrt(hidden)),
           Layout::dense(vocab, hidden)},
          spread_ids(vocab, 23)};
}

LinearForward run(const LinearCall& call) {
  const int64_t rows = call.hidden.rows();
  Operands operands(call.hidden, {});
  const DeviceTensor logp = output_buffer(DType::kFloat32, rows);
  const DeviceTensor entropy = output_buffer(DType::kFloat32, rows);
  const DeviceTensor summary = output_buffer(DType::kFloat32, rows * kSummaryFloats);
  const DeviceTensor complement = output_buffer(DType::kFloat32, rows);

  LinearForward forward;
  const LinearCachePlan plan = plan_linear_cache(call.inputs(), call.training());
  // With nothing but the loan, the cache's own memory holds one float a row.
  const int64_t bytes = call.lends ? std::max(plan.bytes, 4 * rows + 512) : plan.bytes;
  if (bytes > 0) {
    const TensorView memory =
        forward.cache_memory.emplace(output_buffer(DType::kBool, bytes)).view();
    runtime().fill(memory.data, 0xFF, bytes, {});
    forward.cache.memory = {static_cast<std::byte*>(memory.data), static_cast<size_t>(bytes)};
  }
  if (call.lends) {
    const TensorView& weight = call.weight.view;
    forward.cache.grad_weight =
        forward.lent.emplace(output_buffer(weight.dtype, weight.elements())).view();
  }
  forward.cache.frozen = plan.frozen;
  forward.cache.complement = complement.view();

  const Workspace workspace(plan_linear_logp(call.inputs(), forward.cache), call.least_workspace);
  linear_logp(call.inputs(), operands.integers(call.ids),
              {logp.view(), entropy.view(), summary.view()}, workspace.span(),
              options_of(call, operands), {}, forward.cache);
  workspace.check_guard();
  forward.logp = logp.read_as<float>();
  forward.entropy = entropy.read_as<float>();
  forward.summary = summary.read_as<RowSummary>();
  forward.complement = complement.read_as<float>();
  return forward;
}

LinearResult run_backward(const LinearCall& call, const LinearForward& forward) {
  Operands operands(call.hidden, {});
  const DeviceTensor summary =
      DeviceTensor::input(DType::kFloat32, Layout::dense(call.hidden.rows(), kSummaryFloats),
                          std::as_bytes(std::span(forward.summary)));
  const DeviceTensor complement =
      DeviceTensor::input(DType::kFloat32, Layout::dense(call.hidden.rows(), 1),
                          std::as_bytes(std::span(forward.complement)));
  LinearCache cache = forward.cache;
  cache.complement = complement.view();
  LogpUpstream upstream;
  if (!call.upstream.logp.empty()) upstream.logp = operands.reals(call.upstream.logp);
  if (!call.upstream.entropy.empty()) upstream.entropy = operands.reals(call.upstream.entropy);

  LinearResult result{forward};
  LinearGradients gradients;
  std::vector<std::pair<DeviceTensor, Row*>> buffers;
  const auto buffer_for = [&](const Logits& input, Row& values) {
    const DType dtype = call.float32_gradients ? DType::kFloat32 : input.view.dtype;
    return buffers.emplace_back(output_buffer(dtype, input.view.elements()), &values).first.view();
  };
  if (call.trains_hidden) gradients.hidden = buffer_for(call.hidden, result.grad_hidden);
  if (forward.lent) {
    gradients.weight = buffers.emplace_back(*forward.lent, &result.grad_weight).first.view();
  } else if (call.trains_weight) {
    gradients.weight = buffer_for(call.weight, result.grad_weight);
  }
  if (call.bias) gradients.bias = buffer_for(*call.bias, result.grad_bias);

  const Workspace workspace(plan_linear_logp_backward(call.inputs(), gradients, cache),
                            call.least_workspace);
  linear_logp_backward(call.inputs(), operands.integers(call.ids), summary.view(), upstream,
                       gradients, workspace.span(), options_of(call, operands), {}, cache);
  workspace.check_guard();
  if (forward.cache_memory) forward.cache_memory->read();  // Checks its guards.
  for (const auto& [buffer, values] : buffers) {
    *values =
        reference::to_doubles(buffer.read().data(), buffer.view().dtype, buffer.view().elements());
  }
  return result;
}

}  // namespace rollmark::test
