#pragma once

#include "ops/linear/workspace.h"

namespace rollmark::linear {

/// The hidden states as one matrix that the path's products can read.
class HiddenMatrix {
 public:
  /// A dead row may hold NaN, so a library's sum over the tokens needs a `cleared` copy.
  HiddenMatrix(const Sizes& of, Arena& arena, bool cleared = false);

  /// Packs them, unless they can be read in place. A copy has zeros where `rows` do not contribute.
  Matrix prepare(const Job& job, const Execution& execution,
                 const LogpBackwardArgs& rows = {}) const;

 private:
  std::optional<Matrix> copy_;
};

/// What a pass on the fused path needs whatever its chunks.
FusedScratch fused_scratch(const Sizes& of, Arena& arena, int64_t rows, bool multiplies_by_weight);

/// The library's products for one chunk of the vocabulary after another.
class Products {
 public:
  Products(const Sizes& of, Arena& arena, int64_t width);

  /// A chunk of the weight as the library can read it: itself, or a copy in the stage.
  Matrix readable(const Job& job, const Matrix& weight, const Execution& execution) const;
  /// Holds `width` rows of the weight in the operand type, unless the weight is read in place.
  const Matrix& stage() const { return stage_; }

  /// `head.weight` is readable, and `out` is float32.
  void logits(const Job& job, const Head& head, const Matrix& out,
              const Execution& execution) const;
  void multiply(const Job& job, const Product& product, const Execution& execution) const;

 private:
  Scratch scratch_;
  Matrix stage_;
};

/// The settings of a call, for the chunk of its logits from column `first` on.
LogpInputs chunk_of(const LogpInputs& in, const Matrix& logits, int64_t first);

}  // namespace rollmark::linear
