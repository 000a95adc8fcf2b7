#pragma once

#include "ops/linear/products.h"

namespace rollmark::linear {

/// What the general path's backward steps need besides the chunk and the hidden gradient's sum.
struct LibraryBuffers {
  LibraryBuffers(const Sizes& of, const Wanted& wanted, Arena& arena, int64_t width);

  Products products;
  std::optional<Matrix> logits;  ///< If the chunk's own type is too narrow for them.
  Matrix ones;
  Matrix bias_sum;
};

/// Steps that compute each chunk's logits again, with the library's products.
std::unique_ptr<BackwardSteps> library_backward(const Job& job, const BackwardPass& pass,
                                                const LibraryBuffers& buffers,
                                                const Execution& execution);

}  // namespace rollmark::linear
