#include "kernels/sample_linear_call.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "kernels/sample_check.h"
#include "reference/convert.h"
#include "rollmark/linear_sample.h"

namespace rollmark::test {
namespace {

double on_grid(double value, double step) { return std::round(value / step) * step; }

std::vector<Row> grid_rows(int64_t count, int64_t columns, double deviation, double step) {
  std::vector<Row> rows = normal_rows(count, columns, deviation);
  for (Row& row : rows) {
    for (double& value : row) value = on_grid(value, step);
  }
  return rows;
}

/// After so many rows they repeat.
int64_t period_of(const Logits& matrix) {
  int64_t period = 1;
  while (period < matrix.rows() && matrix.row(period).data() != matrix.row(0).data()) ++period;
  return period;
}

/// Calls `op` with a workspace that is full of `stale`, and throws if it writes beyond that.
void with_workspace(int64_t bytes, uint8_t stale,
                    const std::function<void(std::span<std::byte>)>& op) {
  const DeviceTensor memory = output_buffer(DType::kBool, std::max<int64_t>(bytes, 1));
  runtime().fill(memory.view().data, stale, bytes, {});
  op({static_cast<std::byte*>(memory.view().data), static_cast<size_t>(bytes)});
  memory.read();
}

std::vector<float> trainer_logp(const LinearCall& head, const SampleCall& call,
                                const std::vector<int64_t>& ids) {
  Operands operands(head.hidden, call.style);
  const LogpOptions options{.temperature = options_of(call, operands).temperature,
                            .softcap = call.softcap,
                            .vocab_size = call.vocab_size,
                            .scale = call.scale};
  const DeviceTensor logp = output_buffer(DType::kFloat32, head.hidden.rows());
  with_workspace(plan_linear_logp(head.inputs()).recommended_bytes, 0xFF, [&](auto workspace) {
    linear_logp(head.inputs(), operands.integers(ids), {logp.view()}, workspace, options);
  });
  return logp.read_as<float>();
}

}  // namespace

// Each row of hidden picks two columns of the weight: a logit's leading bits, and the rest.
LinearCall head_giving(DType dtype, const std::vector<Row>& rows, int64_t tokens) {
  const int64_t hidden = (std::ssize(rows) + 3) / 4 * 8;
  std::vector<Row> states(rows.size(), Row(hidden));
  std::vector<Row> weight(rows[0].size(), Row(hidden));
  for (size_t i = 0; i < rows.size(); ++i) {
    states[i][2 * i] = states[i][2 * i + 1] = 1;
    for (size_t id = 0; id < weight.size(); ++id) {
      const double logit = on_grid(rows[i][id], 0x1p-10);
      weight[id][2 * i] = reference::round_to(dtype, logit);
      weight[id][2 * i + 1] = logit - weight[id][2 * i];
    }
  }
  return {
      {dtype, std::move(states), Layout::dense(tokens, hidden)}, {dtype, std::move(weight)}, {}};
}

LinearCall exact_head(DType dtype, int64_t tokens, int64_t hidden, int64_t vocab) {
  return {{dtype, grid_rows(7, hidden, 1, 0x1p-3), Layout::dense(tokens, hidden)},
          {dtype, grid_rows(std::min<int64_t>(vocab, 1009), hidden, 3 / std::sqrt(hidden), 0x1p-8),
           Layout::dense(vocab, hidden)},
          {}};
}

Logits exact_bias(DType dtype, int64_t vocab) { return {dtype, grid_rows(1, vocab, 1, 0x1p-6)}; }

SampleCall call_on(const LinearCall& head, std::vector<Settings> settings) {
  const int64_t vocab = head.weight.rows();
  const int64_t distinct = period_of(head.weight);
  std::vector<Row> logits(period_of(head.hidden), Row(vocab));
  for (int64_t i = 0; i < std::ssize(logits); ++i) {
    const std::span<const double> state = head.hidden.row(i);
    Row& row = logits[i];
    for (int64_t id = 0; id < vocab; ++id) {
      row[id] = id < distinct ? std::inner_product(state.begin(), state.end(),
                                                   head.weight.row(id).begin(), 0.0)
                              : row[id - distinct];
    }
    for (int64_t id = 0; head.bias && id < vocab; ++id) row[id] += head.bias->row(0)[id];
  }
  const int64_t tokens = head.hidden.rows();
  return {.logits = {DType::kFloat32, std::move(logits), Layout::dense(tokens, vocab)},
          .settings = std::move(settings),
          .seeds = random_words(tokens)};
}

SampleResult run(const LinearCall& head, const SampleCall& call) {
  Operands operands(head.hidden, call.style);
  const SampleOptions options = options_of(call, operands);
  const LinearPlan plan = plan_linear_sample(head.inputs());
  return collect(head.hidden.rows(), options, [&](const SampleOutputs& out) {
    with_workspace(head.least_workspace ? plan.minimum_bytes : plan.recommended_bytes, head.stale,
                   [&](auto workspace) {
                     linear_sample(head.inputs(), out, workspace, options,
                                   {.threads = call.threads});
                   });
  });
}

Fault check_trainer(const LinearCall& head, const SampleCall& call, const SampleResult& result) {
  const std::string path = plan_linear_sample(head.inputs()).path;
  Faults faults;
  for (const auto& [name, ids, logp] : scored_ids(result)) {
    const std::vector<float> trainer = trainer_logp(head, call, ids);
    for (int64_t row = 0; row < std::ssize(ids); ++row) {
      if (ids[row] < 0) continue;
      if (path == "cuda-wgmma") {
        faults.add(row, same_bits(name, {&logp[row], 1}, {&trainer[row], 1}));
      } else if (!agrees(logp[row], trainer[row], 1e-5)) {
        faults.add(row, fmt::format("{} is {}, against {}", name, logp[row], trainer[row]));
      }
    }
  }
  return faults.summary(fmt::format("linear_sample against linear_logp, on {}", path));
}

Fault check(const LinearCall& head, const SampleCall& call) {
  const SampleResult result = run(head, call);
  Fault fault = check_values(call, result);
  if (fault.empty()) fault = check_trainer(head, call, result);
  if (fault.empty()) return {};
  return fmt::format("hidden {}, weight {}, {} bias, the {} workspace: {}",
                     describe(head.hidden.view), describe(head.weight.view), head.bias ? "a" : "no",
                     head.least_workspace ? "least" : "whole", fault);
}

}  // namespace rollmark::test
