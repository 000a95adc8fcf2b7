#include "kernels/logp_call.h"

#include <fmt/core.h>

#include <algorithm>

#include "reference/convert.h"
#include "reference/logp.h"

namespace rollmark::test {
namespace {

LogpOptions options_of(const LogpCall& call, Operands& operands) {
  LogpOptions options{.temperature = call.temperature[0],
                      .ignore_index = call.ignore_index,
                      .softcap = call.softcap,
                      .vocab_size = call.vocab_size,
                      .vocab_start = call.vocab_start,
                      .scale = call.scale};
  if (call.temperature.size() > 1) options.temperature = operands.reals(call.temperature);
  if (!call.mask.empty()) options.mask = operands.flags(call.mask);
  return options;
}

// One row of a call, as the reference takes it.
struct ReferenceRow {
  ReferenceRow(const LogpCall& call, int64_t row)
      : logits(call.logits.row(row, call.vocab_size)),
        id(cyclic(call.ids, row)),
        counts(id != call.ignore_index && (call.mask.empty() || cyclic(call.mask, row) != 0)),
        scaling{reference::round_to(call.style.reals, cyclic(call.temperature, row)), call.softcap,
                call.scale} {
    if (scaling.temperature == 0) scaling.temperature = 1;
    if (!(scaling.temperature >= 0x1p-126 && scaling.temperature < kInf))
      scaling.temperature = kNotANumber;
  }

  std::string describe() const {
    return fmt::format("{}id {}, temperature {}", counts ? "" : "skipped, ", id,
                       scaling.temperature);
  }

  std::span<const double> logits;
  int64_t id;
  bool counts;
  reference::Scaling scaling;
};

// The error of rounding once to `dtype`. Float32 arithmetic may flush its subnormals to zero.
double rounding_error(DType dtype, double value) {
  if (dtype == DType::kFloat16) return std::max(0x1p-11 * std::abs(value), 0x1p-25);
  return (dtype == DType::kBFloat16 ? 0x1p-8 : 0x1p-24) * std::abs(value) + 0x1p-126;
}

// A gradient is a sum of terms that may cancel, so the float32 error follows the size of the
// terms. Each holds a probability, whose relative error is its log-probability's absolute one,
// unless it is at the very end of float32's range and lost altogether.
double arithmetic_error(double logp, double entropy, bool selected, reference::Upstream upstream) {
  const double p = std::exp(logp);
  const double terms = std::abs(upstream.logp) + std::abs(upstream.entropy) * (1 + entropy - logp);
  return (p == 0 ? 0 : p * terms * (p < 0x1p-125 ? 1 : logp_tolerance(logp))) +
         (selected ? 1e-6 * std::abs(upstream.logp) : 0);
}

Fault check_gradient_row(const ReferenceRow& row, reference::Upstream upstream, DType dtype,
                         std::span<const double> got) {
  const bool used = upstream.logp != 0 || upstream.entropy != 0;
  const int64_t live = row.counts && used ? std::ssize(row.logits) : 0;
  const auto logits = row.logits.first(live);
  const Row want = reference::logit_gradient(logits, row.id, upstream, row.scaling);
  const Row logp = reference::log_softmax(logits, row.scaling);
  const double entropy =
      upstream.entropy == 0 ? 0 : reference::selected_logp(logits, row.id, row.scaling).entropy;
  const auto tolerance = [&](int64_t i) {
    const double error = arithmetic_error(logp[i], entropy, i == row.id, upstream) *
                         row.scaling.scale / row.scaling.temperature;
    return error + rounding_error(dtype, std::abs(want[i]) + error);
  };
  for (int64_t i = 0; i < std::ssize(got); ++i) {
    if (i < live ? agrees(got[i], want[i], tolerance(i)) : got[i] == 0) continue;
    const std::string right =
        i < live ? fmt::format("{} +- {:.2g} (logit {})", want[i], tolerance(i), logits[i]) : "0";
    return fmt::format("column {} is {}, not {}; {}, upstream {} and {}", i, got[i], right,
                       row.describe(), upstream.logp, upstream.entropy);
  }
  return {};
}

}  // namespace

std::string describe(const LogpCall& call) {
  return fmt::format("logits {}, scale {}, softcap {}, vocab_size {}, entropy {}, threads {}",
                     describe(call.logits.view), call.scale, call.softcap.value_or(0),
                     call.vocab_size.value_or(call.logits.columns()), call.entropy, call.threads);
}

LogpResult run(const LogpCall& call) {
  const int64_t rows = call.logits.rows();
  Operands operands(call.logits, call.style);
  const DeviceTensor logp = output_buffer(DType::kFloat32, rows);
  const DeviceTensor entropy = output_buffer(DType::kFloat32, rows);
  const DeviceTensor summary = output_buffer(DType::kFloat32, rows * kSummaryFloats);
  LogpOutputs out{.logp = logp.view(), .summary = summary.view()};
  if (call.entropy) out.entropy = entropy.view();
  selected_logp(call.logits.view, operands.integers(call.ids), out, options_of(call, operands),
                {.threads = call.threads});
  return {logp.read_as<float>(), call.entropy ? entropy.read_as<float>() : std::vector<float>{},
          summary.read_as<RowSummary>()};
}

void run_backward(const LogpCall& call, const std::vector<RowSummary>& summary,
                  const Upstreams& upstream, const TensorView& grad_logits) {
  Operands operands(call.logits, call.style);
  const DeviceTensor saved =
      DeviceTensor::input(DType::kFloat32, Layout::dense(call.logits.rows(), kSummaryFloats),
                          std::as_bytes(std::span(summary)));
  LogpUpstream tensors;
  if (!upstream.logp.empty()) tensors.logp = operands.reals(upstream.logp);
  if (!upstream.entropy.empty()) tensors.entropy = operands.reals(upstream.entropy);
  selected_logp_backward(call.logits.view, operands.integers(call.ids), saved.view(), tensors,
                         grad_logits, options_of(call, operands), {.threads = call.threads});
  runtime().synchronize();
}

Row gradient(const LogpCall& call, const Upstreams& upstream, const DeviceTensor& target) {
  run_backward(call, run(call).summary, upstream, target.view());
  return reference::to_doubles(target.read().data(), target.view().dtype, target.view().elements());
}

Row gradient(const LogpCall& call, const Upstreams& upstream) {
  const TensorView& view = call.logits.view;
  const std::vector<int64_t> shape(view.shape.begin(), view.shape.begin() + view.rank);
  const auto strides = TensorView::dense(nullptr, view.dtype, shape).strides;
  return gradient(call, upstream,
                  DeviceTensor::output(view.dtype, {shape, {strides.begin(), strides.end()}}));
}

Fault check(const LogpCall& call, const LogpResult& result) {
  Faults faults;
  for (int64_t i = 0; i < call.logits.rows(); ++i) {
    const ReferenceRow row(call, i);
    const reference::RowLogp want = row.counts
                                        ? reference::selected_logp(row.logits, row.id, row.scaling)
                                        : reference::RowLogp{0, 0};
    const auto right = [&](double got, double value) {
      return row.counts ? agrees(got, value) : got == 0;
    };
    const double entropy = call.entropy ? result.entropy[i] : want.entropy;
    if (right(result.logp[i], want.logp) && right(entropy, want.entropy)) continue;
    const RowSummary& summary = result.summary[i];
    faults.add(i, fmt::format("logp {} for {}, entropy {} for {}; {}; max {}, sum {}, selected {}",
                              result.logp[i], want.logp, entropy, want.entropy, row.describe(),
                              summary.max, summary.sum, summary.selected));
  }
  return faults.summary("selected_logp, " + describe(call));
}

Fault check_gradient(const LogpCall& call, const Upstreams& upstream, const Row& gradient) {
  const int64_t columns = call.logits.columns();
  const auto value = [&](const std::vector<double>& values, int64_t row) {
    return values.empty() ? 0 : reference::round_to(call.style.reals, cyclic(values, row));
  };
  Faults faults;
  for (int64_t i = 0; i < call.logits.rows(); ++i) {
    faults.add(i, check_gradient_row(
                      {call, i}, {value(upstream.logp, i), value(upstream.entropy, i)},
                      call.logits.view.dtype, std::span(gradient).subspan(i * columns, columns)));
  }
  return faults.summary("selected_logp_backward, " + describe(call));
}

Fault check_bits(const LogpCall& call, const LogpResult& want) {
  const LogpResult got = run(call);
  Fault fault = same_bits("logp", got.logp, want.logp);
  if (call.entropy) fault += same_bits("entropy", got.entropy, want.entropy);
  return fault.empty() ? fault : fault + "with " + describe(call);
}

Fault same_gradient(const Row& got, const Row& want) {
  for (int64_t i = 0; i < std::ssize(got); ++i) {
    if (got[i] == cyclic(want, i)) continue;
    return fmt::format("element {} of the gradient is {}, not {}", i, got[i], cyclic(want, i));
  }
  return {};
}

}  // namespace rollmark::test
