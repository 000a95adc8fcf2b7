// A pass says how it lays out its buffers once, in a function of an Arena. That function gives both
// the sizes in the plan and the addresses in the call, so the two cannot disagree.
#pragma once

#include <algorithm>
#include <functional>

#include "ops/linear/job.h"

namespace rollmark::linear {

class Arena {
 public:
  /// Counts bytes, and hands out null.
  Arena() = default;
  /// Starts at that very address, so that the layout holds in a copy of the memory too.
  explicit Arena(std::byte* start) : start_(start) {}
  /// Refuses a workspace under `minimum` bytes.
  Arena(const Batch& batch, std::span<std::byte> workspace, int64_t minimum);
  Arena(const Job& job, std::span<std::byte> workspace, int64_t minimum)
      : Arena(job.tokens, workspace, minimum) {}

  Scratch take(int64_t bytes);
  /// Rows start at multiples of 128 bytes, as fast products need.
  Matrix matrix(DType dtype, int64_t rows, int64_t columns);

  template <class T>
  T* array(int64_t count) {
    return static_cast<T*>(take(count * static_cast<int64_t>(sizeof(T))).data);
  }

  /// The workspace that holds all that was taken, wherever it starts.
  int64_t needed() const { return used_ + kAlignment; }

 private:
  static constexpr int64_t kAlignment = 256;

  std::byte* start_ = nullptr;
  int64_t used_ = 0;
};

/// The step's buffers, and nothing else of it.
DifferentiatePlaces place_gradients(Arena& arena, int64_t rows, int64_t width);

/// The cut of the vocabulary into chunks, for buffers that grow in step with a chunk's width.
class Chunking {
 public:
  /// Widths are multiples of this, the largest tile of any product.
  static constexpr int64_t kStep = 256;

  /// With no `columns` there are no chunks, and their width is 0.
  Chunking(int64_t columns, const std::function<void(Arena&, int64_t width)>& lay_out);

  /// Recommends chunks of up to about `chunk_bytes`.
  LinearPlan plan(int64_t chunk_bytes) const;
  int64_t minimum_bytes() const { return fixed_bytes_ + (steps_ > 0 ? step_bytes_ : 0); }
  /// The width that takes the fewest chunks that fit, and makes them nearly equal.
  int64_t width(int64_t workspace_bytes) const;

  /// The columns of the next chunk, when `left` remain. A library's fast products need a multiple
  /// of 8, so the few beyond that make a chunk of their own.
  static int64_t next(int64_t width, int64_t left) {
    return std::min(width, left < 8 ? left : left / 8 * 8);
  }

 private:
  int64_t steps_;
  int64_t fixed_bytes_;
  int64_t step_bytes_;
};

/// The memory that a pass should spend on its chunks.
int64_t chunk_bytes(const Sizes& of);

}  // namespace rollmark::linear
