// The head's products with the softmax in their epilogues. The driver is in ops/linear.
//
// A logit's gradient is exp(logit - reference) times one number a row, whatever the reference. So a
// forward pass that stores those exponentials saves the backward pass from computing the logits
// again: the row's number moves onto the small operand of each gradient's product.
#pragma once

#include <memory>
#include <string>

#include "backends/common/head_args.h"
#include "backends/common/sample_args.h"
#include "base/integers.h"

namespace rollmark {
namespace fused {

/// Dead rows are skipped in blocks of this many, and panels are this many columns wide.
inline constexpr int kBlock = 64;
/// The side of a product's tile.
inline constexpr int kTile = 256;
/// A product with too few tiles to fill the chip splits their sums, into at most this many parts.
inline constexpr int kMostParts = 124;
inline constexpr int64_t kPartsBytes = int64_t{kMostParts} * kTile * kTile * sizeof(float);

/// The sizes are here so that a plan needs no device. The kernels assert that they suffice.
inline constexpr int kRowBytes = 48;
inline constexpr int kPartialBytes = 12;
inline constexpr int kStatisticsBytes = 16;

/// Each row's terms, and the lists of blocks.
constexpr int64_t row_scratch_bytes(int64_t rows) { return round_up(rows, kBlock) * kRowBytes; }
constexpr int64_t partials_bytes(int64_t rows, int64_t columns) {
  return rows * ceil_div(columns, kTile) * kPartialBytes;
}
constexpr int64_t statistics_bytes(int64_t rows, int64_t columns) {
  return rows * ceil_div(columns, kTile) * kStatisticsBytes;
}
constexpr int64_t panels_bytes(int64_t rows, int64_t columns) {
  return rows * round_up(columns, kBlock) * 2;
}

}  // namespace fused

/// Some columns of the vocabulary, and memory for a value in each of them for each token.
struct Chunk {
  int64_t first = 0;  ///< On the fused path, a multiple of kTile.
  int64_t count = 0;
  /// The fused path keeps 16-bit panels here, one after another, each [panel_rows, kBlock].
  void* memory = nullptr;
  int64_t panel_rows = 0;
  bool cached = false;  ///< It holds what the forward pass stored.

  /// The columns from `from`, a multiple of kTile, up to `to`.
  Chunk columns(int64_t from, int64_t to) const {
    return {from, to - from, advanced(fused::panels_bytes(panel_rows, from - first)), panel_rows,
            cached};
  }
  Chunk rows_from(int64_t row) const {
    return {first, count, advanced(fused::panels_bytes(row, 1)), panel_rows, cached};
  }

 private:
  void* advanced(int64_t bytes) const {
    return memory == nullptr ? nullptr : static_cast<std::byte*>(memory) + bytes;
  }
};

/// What both passes need of the workspace.
struct FusedScratch {
  void* rows = nullptr;    ///< Of row_scratch_bytes.
  float* bias = nullptr;   ///< One for each column of whole tiles, if there is a bias.
  float* parts = nullptr;  ///< Of kPartsBytes, if the pass multiplies by the weight.
};

/// The forward pass takes the rows in turns, since their partial sums are large.
struct ForwardTurn {
  Head head;  ///< With this turn's rows of hidden.
  LogpArgs args;
  int64_t first_row = 0;        ///< Of `args`. The pointers below start at it.
  float* complement = nullptr;  ///< Optional.
  float* reference = nullptr;   ///< Null if nothing is stored.
  FusedScratch scratch;
  void* partials = nullptr;
  void* statistics_partials = nullptr;  ///< Of statistics_bytes, if `args` wants any.
};

/// One turn. Its calls queue work, and skip the blocks in which no row counts.
class ForwardSteps {
 public:
  virtual ~ForwardSteps() = default;

  /// Reduces the chunk's logits to partial sums. If it has memory, stores their exponentials
  /// there, with 0 at each row's id.
  virtual void summarise(const Chunk& chunk) = 0;
  /// sum += stored exponentials * weight. The chunk at column 0 starts the sum.
  virtual void multiply_by_weight(const Chunk& chunk, const Matrix& sum) = 0;
  /// Writes the outputs. A row whose exponentials left bfloat16's range gets a better reference,
  /// and from here on the other calls take only the blocks that hold such a row.
  virtual void merge() = 0;
};

struct BackwardPass {
  Head head;
  LogpBackwardArgs args;
  const float* complement = nullptr;  ///< Optional.
  float* reference = nullptr;  ///< Null if nothing is cached. NaN marks a row as overwritten.
  const GradientScale* scale = nullptr;  ///< For float16 only.
  FusedScratch scratch;
  Matrix scaled_hidden;  ///< Room for a copy of hidden, if the weight is trained.
  Matrix hidden_sum;     ///< In float32, if hidden is trained.
  bool summed = false;   ///< The forward pass made `hidden_sum`, and no chunk will come.
};

/// The backward pass, chunk by chunk. Each gradient is dense.
class BackwardSteps {
 public:
  virtual ~BackwardSteps() = default;

  /// The columns that a chunk should take when `left` remain: up to `most`, a multiple of kTile.
  virtual int64_t next_count(int64_t most, int64_t left) const = 0;

  /// Makes the chunk's memory ready for the next three calls.
  virtual void differentiate(const Chunk& chunk) = 0;
  virtual void add_to_hidden(const Chunk& chunk) = 0;
  /// `out` is the chunk's part of the gradient.
  virtual void write_bias(const Chunk& chunk, const Matrix& out) = 0;
  virtual void write_weight(const Chunk& chunk, const Matrix& out) = 0;
  /// After the last chunk.
  virtual void write_hidden(const Matrix& out) = 0;
};

class FusedHead {
 public:
  virtual ~FusedHead() = default;

  /// The end of the path's name.
  virtual std::string name() const = 0;
  virtual bool can_read(const Matrix& operand) const = 0;

  /// Its outputs are batch invariant, and the same whatever is stored.
  virtual std::unique_ptr<ForwardSteps> forward(const ForwardTurn& turn,
                                                const Execution& execution) = 0;
  virtual std::unique_ptr<BackwardSteps> backward(const BackwardPass& pass,
                                                  const Execution& execution) = 0;
  /// Fills `args.logits`, whose rows are dense and aligned to 16 bytes, and `args.tiles`, with the
  /// bits of the forward pass. `bias` is FusedScratch's.
  virtual void store_logits(const Head& head, const SampleArgs& args, float* bias,
                            const Execution& execution) = 0;
};

}  // namespace rollmark
