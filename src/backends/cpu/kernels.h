#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "backends/common/logp_args.h"
#include "backends/cpu/row.h"

namespace rollmark::cpu {

/// The most floats that any target handles in one step.
inline constexpr int kMaxBlock = 64;

/// How a logit becomes d = (capped logit - max) / temperature. Its weight is exp(d).
struct Scaling {
  float inverse_temperature = 1;
  float softcap = 0;  ///< 0 is off.
};

/// A RowSummary of some of a row's columns. Without defaults, so that arrays cost nothing to make.
struct Partial {
  float max;
  double sum;
  double weighted;

  static Partial empty() { return {-kInfinity, 0, 0}; }

  /// Measures from `to`, if that is above the present max.
  void raise_max(float to, float inverse_temperature) {
    if (!(to > max)) return;
    if (max > -kInfinity) {
      const double drop = (static_cast<double>(max) - to) * inverse_temperature;
      const double factor = std::exp(drop);
      weighted = (weighted + drop * sum) * factor;
      sum *= factor;
    }
    max = to;
  }
};

/// The largest raw logit of each of `count` disjoint groups of columns that cover a run.
struct Peaks {
  static constexpr int64_t kCapacity = 64;
  int64_t count;
  std::array<float, kCapacity> values;
};

/// The vector code of one instruction set. Each call works on one row, in the calling thread, and
/// its result depends on the row's values and length alone, never on its address or stride.
struct Kernels {
  std::string_view target;

  /// Also fills `peaks`, unless that is null. A NaN makes the sum NaN.
  Partial (*summarize)(const Row& logits, Scaling scaling, bool with_entropy, Peaks* peaks);
  /// The very value that the other kernels take for this logit.
  float (*capped)(float logit, float softcap);
  /// `column` is the id's, and may lie outside the row. `out` has their type, and may be `logits`.
  void (*gradient)(const Row& logits, Scaling scaling, const LogpBackwardArgs::Terms& terms,
                   int64_t column, const Row& out);

  /// `share` is each logit's part in the mean.
  RowStatistics (*statistics)(const Row& logits, Scaling scaling, float share);

  /// The sum of row * values. `values` has zeros up to the next multiple of kMaxBlock.
  float (*dot)(const Row& row, const float* values);
  /// sums += row * factor. May write `sums` up to the next multiple of kMaxBlock.
  void (*add_scaled)(const Row& row, float factor, float* sums);

  /// The summed weight of the logits that are at least `threshold`. `max` is capped.
  double (*mass)(const Row& logits, Scaling scaling, float max, float threshold);
  /// Each column's weight, or 0 below `threshold`. May write kMaxBlock values past the last.
  void (*weigh)(const Row& logits, Scaling scaling, float max, float threshold, float* weights);
  /// Copies out the logits from `low` (finite) to `high`, and returns how many. If `columns` is
  /// there to take theirs, they keep their order. May write kMaxBlock values past the last.
  int64_t (*collect)(const Row& logits, float low, float high, float* values, int32_t* columns);
  /// See RowHashArgs.
  uint32_t (*hash)(const Row& logits);

  /// Copies a row into one of any type, rounding to nearest even.
  void (*convert)(const Row& from, const Row& to);
  void (*read_pass)(const std::byte* data, int64_t bytes);
  void (*copy_pass)(std::byte* to, const std::byte* from, int64_t bytes);
};

/// Those that this processor can run, best first.
std::vector<const Kernels*> available_kernels();
/// The best, unless force_target chose another.
const Kernels& active_kernels();
/// "Highway 1.0.3"
std::string simd_library();

}  // namespace rollmark::cpu
