#pragma once

#include "backends/cpu/candidates.h"

namespace rollmark::cpu {

/// Raises the threshold of a row's candidates, filter by filter. As soon as few are left they are
/// copied to a shortlist, so that later passes are short.
class Filters {
 public:
  /// `peaks` holds logits from distinct columns of the row: the larger they are, the less is read.
  Filters(const Candidates& row, const Row& peaks) : left_(row), peaks_(peaks) {}

  void top_k(int64_t k);
  /// `mass` is that of the candidates so far.
  void top_p(float p, double mass);
  void min_p(float p);

  const Candidates& left() const { return left_; }
  /// Whether `left().logits` is a shortlist: all of the row's logits from some value up.
  bool listed() const { return listed_; }
  /// The row's column for one of `left().logits`.
  int64_t column(int64_t place) const { return listed_ ? columns_[place] : place; }
  /// The lowest column that holds the largest logit. Call it in place of any filter.
  int64_t first_largest();

 private:
  static constexpr int64_t kListed = 1024;

  void raise_threshold(float to);
  /// Stops once it holds more than `limit`, and returns how many it holds.
  int64_t fill_list(int64_t limit);

  Candidates left_;
  Row peaks_;
  bool listed_ = false;
  std::array<float, kListed + kChunk + kMaxBlock> values_;
  std::array<int32_t, kListed + kChunk + kMaxBlock> columns_;
};

}  // namespace rollmark::cpu
