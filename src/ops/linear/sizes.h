// How much memory linear_logp takes. These are pure functions, so the op and a planner that has no
// device get their sizes from the same code.
#pragma once

#include "backends/common/head_kernels.h"
#include "rollmark/linear.h"

namespace rollmark::linear {

/// All that a call's memory depends on.
struct Sizes {
  int64_t tokens = 0;
  int64_t hidden = 0;
  int64_t vocab = 0;                     ///< Padding included.
  DType dtype = DType::kFloat32;         ///< The weight's.
  DType operand_type = DType::kFloat32;  ///< Of the products.
  bool fused = false;
  ProductLibrary library;  ///< The fused path uses only `chunk_bytes`.
  bool has_bias = false;
  bool packs_hidden = false;   ///< The products cannot read it as it lies.
  bool stages_weight = false;  ///< Likewise.
  bool statistics = false;     ///< The forward pass writes one that has no gradient.
  int64_t places = 0;  ///< Gathered in each row: the support's size, or that of several ids.
  /// The type of a copy of hidden, if the sparse kernels need one.
  std::optional<DType> sparse_copy{};

  int64_t hidden_bytes(DType type) const { return tokens * hidden * size_of(type); }
};

/// The gradients that a backward pass writes.
struct Wanted {
  std::optional<DType> hidden;
  bool weight = false;
  bool bias = false;
};

/// How a cache is used. The first columns lie in the lent gradient, and the next in its own memory.
struct CacheShape {
  int64_t lent_columns = 0;  ///< This and the next are multiples of fused::kTile.
  int64_t own_columns = 0;
  bool frozen = false;  ///< It holds the exponentials times the weight, and no columns.

  /// The columns that the backward pass must compute again.
  int64_t uncached(const Sizes& of) const {
    return frozen ? 0 : std::max<int64_t>(of.vocab - lent_columns - own_columns, 0);
  }
};

CacheShape cache_shape(const Sizes& of, int64_t bytes, bool lends, bool frozen);
LinearCachePlan plan_cache(const Sizes& of, const LinearTraining& training);

/// The passes over the whole vocabulary. These leave the plan's path empty.
LinearPlan plan_forward(const Sizes& of, const CacheShape& cache);
LinearPlan plan_backward(const Sizes& of, const Wanted& wanted, const CacheShape& cache);
LinearPlan plan_sample(const Sizes& of);

/// The most that the workspace, the cache and the gradients take at once, by the plans above.
int64_t peak_bytes(const Sizes& of, const std::optional<LinearTraining>& training);
/// The same for the log-probability of one id a row over a support of `of.places`, with Gathered.
int64_t sparse_peak_bytes(const Sizes& of, const std::optional<LinearTraining>& training);

}  // namespace rollmark::linear
