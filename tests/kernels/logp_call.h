#pragma once

#include "kernels/logits.h"
#include "kernels/verdict.h"

namespace rollmark::test {

/// A call of selected_logp, in host values.
struct LogpCall {
  Logits logits;
  std::vector<int64_t> ids;
  std::vector<double> temperature{1};  ///< One value is passed as a scalar.
  std::vector<int64_t> mask{};
  int64_t ignore_index = -100;
  std::optional<double> softcap{};
  std::optional<int64_t> vocab_size{};
  std::optional<int64_t> vocab_start{};
  bool entropy = true;
  OperandStyle style{};
  int threads = 0;
  double scale = 1;
};

struct LogpResult {
  std::vector<float> logp;
  std::vector<float> entropy;
  std::vector<RowSummary> summary;
};

/// Upstream gradients; an empty list is left out of the call.
struct Upstreams {
  std::vector<double> logp{};
  std::vector<double> entropy{};
};

/// A dense call on `pattern_rows`.
inline LogpCall call_on_patterns(DType dtype, int64_t columns, int count = kPatterns) {
  return {{dtype, pattern_rows(columns, count)}, spread_ids(columns, count)};
}

std::string describe(const LogpCall& call);

LogpResult run(const LogpCall& call);
void run_backward(const LogpCall& call, const std::vector<RowSummary>& summary,
                  const Upstreams& upstream, const TensorView& grad_logits);
/// Forward and backward, into `target`. Returns the gradient, dense.
Row gradient(const LogpCall& call, const Upstreams& upstream, const DeviceTensor& target);
/// The same, into a new dense tensor.
Row gradient(const LogpCall& call, const Upstreams& upstream);

/// Compares every row with the float64 reference.
Fault check(const LogpCall& call, const LogpResult& result);
inline Fault check(const LogpCall& call) { return check(call, run(call)); }
Fault check_gradient(const LogpCall& call, const Upstreams& upstream, const Row& gradient);
inline Fault check_gradient(const LogpCall& call, const Upstreams& upstream) {
  return check_gradient(call, upstream, gradient(call, upstream));
}

/// The call gives the bits of `want`, whose rows repeat.
Fault check_bits(const LogpCall& call, const LogpResult& want);
/// Two gradients are equal; `want` repeats.
Fault same_gradient(const Row& got, const Row& want);

}  // namespace rollmark::test
