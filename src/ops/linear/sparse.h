// The head on the gathered places alone. Its buffers and a dense pass's are never in use at once.
#pragma once

#include "ops/linear/workspace.h"

namespace rollmark::linear {

class SparsePass {
 public:
  /// `sorts` if the weight or the bias gets a gradient.
  SparsePass(const Sizes& of, Arena& arena, bool sorts);
  static int64_t bytes(const Sizes& of, bool sorts);

  void gather(const Job& job, const Places& places, const Execution& execution) const;
  /// Writes the gradients, or adds to them if `accumulates`.
  void backward(const Job& job, const DifferentiatePlaces& places, const Gradients& out,
                bool accumulates, const Execution& execution) const;

 private:
  SparseHead head(const Job& job, const Places& places, const int32_t* columns,
                  const Execution& execution) const;

  std::optional<Matrix> copy_;
  Scratch scratch_;
};

/// What place_gradients takes, which lasts through both parts of the backward pass.
int64_t place_gradients_bytes(const Sizes& of);

}  // namespace rollmark::linear
