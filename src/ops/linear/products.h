#pragma once

#include "ops/linear/workspace.h"

namespace rollmark::linear {

/// The hidden states as one matrix that the path's products can read.
class HiddenMatrix {
 public:
  /// A row that does not count may hold NaN, so a sum over the tokens needs it `cleared`.
  HiddenMatrix(const Job& job, Arena& arena, bool cleared = false);

  /// Packs them, unless they can be read in place.
  const Matrix& prepare(const LogpInputs& in, const Execution& execution) const;

 private:
  const Job& job_;
  std::optional<Matrix> in_place_;
  Matrix matrix_;
};

/// The library's products for one chunk of the vocabulary after another.
class Products {
 public:
  Products(const Job& job, Arena& arena, int64_t width);

  /// A chunk of the weight as the library can read it: itself, or a copy in the stage.
  Matrix readable(const Matrix& weight, const Execution& execution) const;
  /// Holds `width` rows of the weight in the operand type, unless the weight is read in place.
  const Matrix& stage() const { return stage_; }

  /// `head.weight` is readable, and `out` is float32.
  void logits(const Head& head, const Matrix& out, const Execution& execution) const;
  void multiply(const Product& product, const Execution& execution) const;

 private:
  const Job& job_;
  Scratch scratch_;
  Matrix stage_;
};

/// The settings of a call, for the chunk of its logits from column `first` on.
LogpInputs chunk_of(const LogpInputs& in, const Matrix& logits, int64_t first);

}  // namespace rollmark::linear
