#pragma once

#include "backends/cpu/kernels.h"

namespace rollmark::cpu {

/// A row's cut into parts that threads can take one each. It depends on the row's length alone,
/// and one thread merges the same parts in the same order, so threads never change a result.
struct Segments {
  static constexpr int64_t kMinColumns = int64_t{1} << 16;
  static constexpr int64_t kMaxCount = 32;

  int64_t length;
  int64_t count;

  explicit Segments(int64_t columns)
      : length(kMinColumns * std::max<int64_t>(1, ceil_div(columns, kMinColumns * kMaxCount))),
        count(ceil_div(columns, length)) {}

  Row of(const Row& row, int64_t segment) const { return row.part(segment * length, length); }

  /// Merges `partial_of(segment)` over the row.
  template <class Function>
  Partial merge(Scaling scaling, const Function& partial_of) const {
    Partial all;
    for (int64_t segment = 0; segment < count; ++segment) {
      Partial next = partial_of(segment);
      all.raise_max(next.max, scaling.inverse_temperature);
      next.raise_max(all.max, scaling.inverse_temperature);
      all.sum += next.sum;
      all.weighted += next.weighted;
    }
    return all;
  }
};

/// A whole row in the calling thread. The sampler and selected_logp agree because both call this.
inline Partial summarize_row(const Kernels& kernels, const Row& logits, Scaling scaling,
                             bool with_entropy, Peaks* peaks = nullptr) {
  const Segments segments(logits.columns);
  return segments.merge(scaling, [&](int64_t segment) {
    return kernels.summarize(segments.of(logits, segment), scaling, with_entropy, peaks);
  });
}

inline RowSummary summary_of(const Partial& row, float selected, bool with_entropy) {
  return {row.max, static_cast<float>(row.sum), with_entropy ? static_cast<float>(row.weighted) : 0,
          selected};
}

}  // namespace rollmark::cpu
