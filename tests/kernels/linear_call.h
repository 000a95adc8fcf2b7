#pragma once

#include "kernels/logp_call.h"
#include "rollmark/linear.h"

namespace rollmark::test {

/// A call of linear_logp, in host values. The rows of hidden and of the weight repeat, which keeps
/// the reference cheap at real sizes.
struct LinearCall {
  Logits hidden;
  Logits weight;
  std::vector<int64_t> ids;
  std::optional<Logits> bias{};  ///< One row.
  std::vector<double> temperature{1};
  std::vector<int64_t> mask{};
  std::optional<double> softcap{};
  std::optional<int64_t> vocab_size{};
  std::optional<int64_t> vocab_start{};
  Upstreams upstream{{1, -2.5, 0.125}, {0.5, 3, -1, 0}};

  bool least_workspace = false;  ///< Chunks of 256 columns, or turns of 256 rows.
  uint8_t stale = 0xFF;          ///< Fills linear_sample's workspace. As a float, this is NaN.
  bool float32_gradients = false;
  bool trains_hidden = true;
  bool trains_weight = true;
  std::optional<int64_t> cache_bytes{};
  /// Lends the weight's gradient to the cache, even where the plan would not at these sizes.
  bool lends = false;

  LinearInputs inputs() const;
  LinearTraining training() const;
};

/// The outputs, and the memory that `cache` points into.
struct LinearForward : LogpResult {
  std::vector<float> complement;
  LinearCache cache;
  std::optional<DeviceTensor> cache_memory;
  std::optional<DeviceTensor> lent;
};

/// Gradients are dense, and empty if frozen.
struct LinearResult : LogpResult {
  Row grad_hidden;
  Row grad_weight;
  Row grad_bias;
};

/// Normal values, in as many distinct rows as `period`.
std::vector<Row> normal_rows(int64_t period, int64_t columns, double deviation);
/// Dense, with logits of deviation 3, so that the softmax weighs as much as the selected column.
LinearCall linear_call(DType dtype, int64_t tokens, int64_t hidden, int64_t vocab);

LinearForward run(const LinearCall& call);
/// With the summary and the cache of `forward`.
LinearResult run_backward(const LinearCall& call, const LinearForward& forward);

/// Compares the outputs and every gradient with the float64 reference.
Fault check(const LinearCall& call, const LinearResult& result);
inline Fault check(const LinearCall& call) { return check(call, run_backward(call, run(call))); }

}  // namespace rollmark::test
