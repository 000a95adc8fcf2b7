#pragma once

#include <cstddef>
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

/// How a call would run. Its workspace is memory on the inputs' device that it may overwrite.
struct LinearPlan {
  std::string path;  ///< "cuda-wgmma", "cuda-cublaslt", "cpu-avx2-openblas", ...
  int64_t minimum_bytes = 0;
  int64_t recommended_bytes = 0;  ///< More than this gains little.
};

/// Throws Unavailable if the path needs a library that is missing.
LinearPlan plan_linear_logp(const LinearInputs& inputs);
LinearPlan plan_linear_logp_backward(const LinearInputs& inputs, const LinearGradients& gradients);

/// selected_logp of logits that are never stored whole, and never rounded below float32.
/// Only the path "cuda-wgmma" is batch invariant.
void linear_logp(const LinearInputs& inputs, const TensorView& token_ids, const LogpOutputs& out,
                 std::span<std::byte> workspace, const LogpOptions& options = {},
                 const Execution& execution = {});

/// Recomputes the logits in chunks of the vocabulary. `summary` and `options` are those of the
/// forward call. Every gradient is summed in float32 and rounded once. For a shard, the hidden
/// gradient is this shard's part of the sum.
void linear_logp_backward(const LinearInputs& inputs, const TensorView& token_ids,
                          const TensorView& summary, const LogpUpstream& upstream,
                          const LinearGradients& gradients, std::span<std::byte> workspace,
                          const LogpOptions& options = {}, const Execution& execution = {});

}  // namespace rollmark
