#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "rollmark/logp.h"

namespace rollmark {

/// The logits are hidden * weight^T + bias. Any strides and alignment will do. Where hidden and
/// weight differ in type the product is in float32, and the weight is widened a chunk at a time.
struct LinearInputs {
  TensorView hidden;                 ///< [..., H] in float16, bfloat16 or float32.
  TensorView weight;                 ///< [V, H] in any of the three types.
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
  /// Only hidden gets a gradient, and none from the entropy. The forward pass then does the
  /// backward's product too, and keeps nothing else.
  bool frozen = false;
};

/// How a call would run. Its workspace is memory on the inputs' device that it may overwrite.
struct LinearPlan {
  std::string path;  ///< "cuda-wgmma", "cuda-cublaslt", "cpu-avx2-openblas", "cuda-sparse", ...
  int64_t minimum_bytes = 0;
  int64_t recommended_bytes = 0;  ///< More than this gains little.
};

/// These throw Unavailable if the path needs a library that is missing. They take the arguments of
/// the call, and read no tensor. Over a support, `logp` and its gradient have no use for a cache.
LinearCachePlan plan_linear_cache(const LinearInputs& inputs, const LinearTraining& training);
LinearPlan plan_linear_score(const LinearInputs& inputs, const TensorView& token_ids,
                             const LogpOutputs& out, const LogpOptions& options = {},
                             const LinearCache& cache = {});
LinearPlan plan_linear_score_backward(const LinearInputs& inputs, const TensorView& token_ids,
                                      const LogpUpstream& upstream,
                                      const LinearGradients& gradients,
                                      const LogpOptions& options = {},
                                      const LinearCache& cache = {});

/// `score` of logits that are never stored whole, and never rounded below float32. With a support
/// and no output but `logp`, it reads only the support's rows of the weight: the path "sparse".
/// Only that path and "cuda-wgmma" are batch invariant.
void linear_score(const LinearInputs& inputs, const TensorView& token_ids, const LogpOutputs& out,
                  std::span<std::byte> workspace, const LogpOptions& options = {},
                  const Execution& execution = {}, const LinearCache& cache = {});

/// Computes the logits that are not cached again, in chunks of the vocabulary, unless the only
/// upstream gradient is that of `logp` over a support. `options` and `cache` are those of the
/// forward call. Every gradient is summed in float32 and rounded once; the gathered logits' part is
/// added after that. For a shard, the hidden gradient is this shard's part of the sum.
void linear_score_backward(const LinearInputs& inputs, const TensorView& token_ids,
                           const LogpSaved& saved, const LogpUpstream& upstream,
                           const LinearGradients& gradients, std::span<std::byte> workspace,
                           const LogpOptions& options = {}, const Execution& execution = {},
                           const LinearCache& cache = {});

/// The short forms, for one id a row with no support, and no statistic but entropy and logsumexp.
LinearPlan plan_linear_logp(const LinearInputs& inputs, const LinearCache& cache = {});
LinearPlan plan_linear_logp_backward(const LinearInputs& inputs, const LinearGradients& gradients,
                                     const LinearCache& cache = {});
void linear_logp(const LinearInputs& inputs, const TensorView& token_ids, const LogpOutputs& out,
                 std::span<std::byte> workspace, const LogpOptions& options = {},
                 const Execution& execution = {}, const LinearCache& cache = {});
void linear_logp_backward(const LinearInputs& inputs, const TensorView& token_ids,
                          const TensorView& summary, const LogpUpstream& upstream,
                          const LinearGradients& gradients, std::span<std::byte> workspace,
                          const LogpOptions& options = {}, const Execution& execution = {},
                          const LinearCache& cache = {});

}  // namespace rollmark
