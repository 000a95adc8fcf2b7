#pragma once

#include <limits>
#include <optional>

#include "kernels/device.h"

namespace rollmark::test {

using Row = std::vector<double>;

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
inline constexpr std::array kFloatTypes{DType::kFloat16, DType::kBFloat16, DType::kFloat32};

// On a GPU a row is cut into tiles of 1024 columns (512 in float32), which form at most 256 spans.

/// Less than one vector, less than a tile, whole tiles, and one column past them.
inline constexpr std::array<int64_t, 8> kSmallVocabs{1, 2, 7, 31, 1000, 1024, 1025, 4096};
/// Odd, so that rows start at every alignment, and with enough tiles to share between 2 blocks.
inline constexpr int64_t kMediumVocab = 17011;
/// Two real vocabularies, with tiles enough for 4 blocks and for 8; then one column past 256 tiles,
/// and several tiles in every span.
inline constexpr std::array<int64_t, 4> kLargeVocabs{50257, 128256, 262145, 1100003};
/// From a row split over 8 blocks to one block for each row, and more rows than multiprocessors.
inline constexpr std::array<int64_t, 8> kBatchSizes{1, 3, 16, 33, 50, 70, 140, 300};

/// Kinds of row. Standard normal logits alone hide most faults.
enum class Pattern : uint8_t {
  kFlat,        ///< Standard normal.
  kPeaked,      ///< A few logits hold most of the mass.
  kTied,        ///< A handful of distinct values.
  kAscending,   ///< The running maximum changes at every step.
  kDescending,  ///< The largest logits share one tile.
  kSparse,      ///< Mostly -inf, the first half of the row entirely.
  kNarrow,      ///< 100 +- 0.01.
  kTiny,        ///< Around 1e-30, of either sign.
  kZeros,       ///< +0 and -0, which tie, among a few -1.
  kNegative,    ///< Around -300: a padding lane read as 0 would swamp it.
};
inline constexpr int kPatterns = static_cast<int>(Pattern::kNegative) + 1;

std::string_view to_string(Pattern pattern);
Row make_row(Pattern pattern, int64_t columns, uint64_t seed = 0);
/// A row of each of the first `count` patterns, in their order.
std::vector<Row> pattern_rows(int64_t columns, int count = kPatterns);
/// Columns spread over a row, the last and the first among them.
std::vector<int64_t> spread_ids(int64_t columns, int64_t count);

/// Throughout these tests a short list stands for a whole batch by repeating.
template <class T>
const T& cyclic(const std::vector<T>& values, int64_t row) {
  return values[row % std::ssize(values)];
}

/// Logits on the device, with their exact values. Copies share both.
class Logits {
 public:
  /// Rounds `rows` to `dtype`. They repeat if the layout has more; the default layout is dense.
  Logits(DType dtype, std::vector<Row> rows, const std::optional<Layout>& layout = {});

  /// The same values in other memory.
  Logits with(const Layout& layout) const { return {view.dtype, *values_, layout}; }
  /// The first rows of a matrix, in the same memory.
  Logits first(int64_t rows) const;

  int64_t rows() const;
  int64_t columns() const { return view.shape[view.rank - 1]; }
  /// The columns of a row that count.
  std::span<const double> row(int64_t index, std::optional<int64_t> vocab_size = {}) const;
  const DeviceTensor& tensor() const { return tensor_; }

 private:
  std::shared_ptr<const std::vector<Row>> values_;
  DeviceTensor tensor_;

 public:
  TensorView view;
};

/// How a call's per-row operands are stored.
struct OperandStyle {
  DType integers = DType::kInt64;
  DType reals = DType::kFloat32;
  DType flags = DType::kBool;
  int64_t stride = 1;  ///< Any other value also leaves gaps between the outer dimensions.
};

/// Uploads the per-row operands of one call, and keeps them until it is over.
class Operands {
 public:
  Operands(const Logits& logits, const OperandStyle& style);

  TensorView integers(const std::vector<int64_t>& values);
  TensorView flags(const std::vector<int64_t>& values);
  TensorView reals(const std::vector<double>& values);

 private:
  TensorView upload(DType dtype, const Bytes& values);

  OperandStyle style_;
  Layout layout_;
  std::vector<DeviceTensor> tensors_;
};

/// A poisoned dense buffer of `count` values.
DeviceTensor output_buffer(DType dtype, int64_t count);

}  // namespace rollmark::test
