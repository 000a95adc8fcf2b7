#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "rollmark/logp.h"

namespace rollmark {

/// The logits are hidden * weight^T + bias. Any strides and alignment will do.
struct LinearInputs {
  TensorView hidden;                 ///< [..., H] in float16, bfloat16 or float32.
  TensorView weight;                 ///< [V, H] in the same type.
  std::optional<TensorView> bias{};  ///< [V] in any of the three types.
};

/// Dense buffers with as many values as their inputs. One that is left out costs nothing.
struct LinearGradients {
  std::optional<TensorView> hidden{};  ///< In its input's type, or float32 for a sum over shards.
  std::optional<TensorView> weight{};  ///< In its input's type, or float32.
  std::optional<TensorView> bias{};    ///< In float16, bfloat16 or float32.
};

/// As `cache_bytes`: whatever it takes to compute no logit twice.
inline constexpr int64_t kCacheAll = INT64_MAX;

/// What the backward pass will be asked for.
struct LinearTraining {
  bool hidden = true;
  bool weight = true;
  bool bias = false;
  bool entropy = false;  ///< The entropy may get an upstream gradient.
  /// The most that may be held between the passes, a lent gradient included. By default, as much as
  /// leaves the peak of the two passes where it is with no cache.
  std::optional<int64_t> cache_bytes{};
  /// The most workspace that the backward pass will be given, if less than it recommends.
  std::optional<int64_t> workspace_bytes{};
  /// The weight's gradient, in the weight's type, can be allocated before the forward pass.
  bool can_lend = true;
};

/// How to make the LinearCache. All are zero where the path caches nothing.
struct LinearCachePlan {
  int64_t bytes = 0;    ///< Of `memory`.
  bool lends = false;   ///< Give `grad_weight` too.
  bool frozen = false;  ///< Set `frozen`.
  int64_t columns = 0;  ///< Those of the vocabulary that are not computed again.
};

/// What the forward pass leaves for the backward, besides the summary. Give both passes the same,
/// and leave it untouched between them. It changes no output of the forward pass.
struct LinearCache {
  /// One float32 a row: 1 - p of its id, to float32's relative precision. Without it, a token whose
  /// p is within 1e-5 of 1 loses digits of its gradient. Over shards, average it by their mass.
  std::optional<TensorView> complement{};
  /// On the inputs' device, and aligned to 16 bytes. It serves any number of backward calls.
  std::span<std::byte> memory{};
  /// The buffer of the weight's gradient, aligned to 16 bytes and lent as more memory. After a
  /// backward call that writes the gradient there, the cache is spent, but for `complement`.
  std::optional<TensorView> grad_weight{};
  /// Only hidden gets a gradient, and only from the log-probability. The forward pass then does the
  /// backward's product too, and keeps nothing else.
  bool frozen = false;
};

/// How a call would run. Its workspace is memory on the inputs' device that it may overwrite.
struct LinearPlan {
  std::string path;  ///< "cuda-wgmma", "cuda-cublaslt", "cpu-avx2-openblas", ...
  int64_t minimum_bytes = 0;
  int64_t recommended_bytes = 0;  ///< More than this gains little.
};

/// These throw Unavailable if the path needs a library that is missing.
LinearCachePlan plan_linear_cache(const LinearInputs& inputs, const LinearTraining& training);
LinearPlan plan_linear_logp(const LinearInputs& inputs, const LinearCache& cache = {});
LinearPlan plan_linear_logp_backward(const LinearInputs& inputs, const LinearGradients& gradients,
                                     const LinearCache& cache = {});

/// selected_logp of logits that are never stored whole, and never rounded below float32.
/// Only the path "cuda-wgmma" is batch invariant.
void linear_logp(const LinearInputs& inputs, const TensorView& token_ids, const LogpOutputs& out,
                 std::span<std::byte> workspace, const LogpOptions& options = {},
                 const Execution& execution = {}, const LinearCache& cache = {});

/// Computes the logits that are not cached again, in chunks of the vocabulary. `summary`, `options`
/// and `cache` are those of the forward call. Every gradient is summed in float32 and rounded once.
/// For a shard, the hidden gradient is this shard's part of the sum.
void linear_logp_backward(const LinearInputs& inputs, const TensorView& token_ids,
                          const TensorView& summary, const LogpUpstream& upstream,
                          const LinearGradients& gradients, std::span<std::byte> workspace,
                          const LogpOptions& options = {}, const Execution& execution = {},
                          const LinearCache& cache = {});

}  // namespace rollmark
