// What linear_logp needs of a back end besides selected_logp. The driver is in ops/linear.
#pragma once

#include <algorithm>
#include <string>

#include "backends/common/fused_head.h"
#include "backends/common/head_rows.h"
#include "backends/common/sparse_head.h"

namespace rollmark {

struct ProductLibrary {
  std::string name;           ///< The end of the path's name.
  int64_t scratch_bytes = 0;  ///< What `multiply` needs.
  int64_t chunk_bytes = 0;    ///< Larger chunks would not make its products faster.
};

/// A CPU's chunk should stay in the cache from its widening to its last product, and yet give each
/// core a share of that product.
inline int64_t host_chunk_bytes(int cores) { return std::clamp<int64_t>(cores, 2, 16) * (4 << 20); }
inline constexpr int64_t kGpuChunkBytes = int64_t{256} << 20;
inline constexpr int64_t kGpuLibraryBytes = int64_t{32} << 20;  // NVIDIA's advice from Hopper on.

class HeadKernels {
 public:
  virtual ~HeadKernels() = default;

  /// Null if the device has none.
  virtual FusedHead* fused() { return nullptr; }
  /// Opens it on first use. Throws Unavailable, with the remedy.
  virtual ProductLibrary library() = 0;
  /// The type in which `multiply` takes operands of this type: the same, or float32.
  virtual DType operand_type(DType dtype) const = 0;

  virtual void multiply(const Product& product, Scratch scratch, const Execution& execution) = 0;
  virtual void convert(const Conversion& conversion, const Execution& execution) = 0;
  virtual void each_row(int64_t rows, const RowStep& step, const Execution& execution) = 0;
  /// Asked only of a back end that multiplies in float16.
  virtual void choose_scale(const LogpBackwardArgs& /*args*/, GradientScale* /*scale*/,
                            const Execution& /*execution*/) {}

  /// hidden * weight + bias at each place that is not skipped; `logits` is laid out as the columns.
  /// Where the fused path could read both operands, these are the very bits of its logits.
  virtual void sparse_logits(const SparseHead& of, float* logits, const Execution& execution) = 0;
  virtual void sparse_backward(const SparseBackward& pass, const Execution& execution) = 0;
};

}  // namespace rollmark
