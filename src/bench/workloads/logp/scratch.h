#pragma once

#include "bench/worker/rig.h"
#include "rollmark/logp.h"

namespace rollmark::bench {

/// Allocates what our kernels need besides inputs and outputs. It lasts as long as any copy of
/// this.
class Scratch {
 public:
  explicit Scratch(Rig& rig) : rig_(rig) {}

  TensorView tensor(DType dtype, const std::vector<int64_t>& shape) {
    return held_.emplace_back(rig_.allocate(dtype, shape)).view;
  }

  std::span<std::byte> bytes(int64_t count) {
    if (count == 0) return {};
    return std::span(static_cast<std::byte*>(tensor(DType::kBool, {count}).data), count);
  }

  /// Absent for one id a row and no support.
  std::optional<Gathered> gathered(int64_t rows, int64_t ids_per_row, int64_t support) {
    if (ids_per_row == 1 && support == 0) return std::nullopt;
    const int64_t places = support > 0 ? support : ids_per_row;
    return Gathered{tensor(DType::kFloat32, {rows, 2 * places}),
                    tensor(DType::kInt32, {rows, places + ids_per_row + 1})};
  }

 private:
  Rig& rig_;
  std::vector<Buffer> held_;
};

}  // namespace rollmark::bench
