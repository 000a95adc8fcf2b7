#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/common/backend.h"

namespace rollmark::test {

using Bytes = std::vector<std::byte>;

/// The device that the running test is about.
Device& device();
Runtime& runtime();
bool on_gpu();

/// Memory on that device.
std::shared_ptr<std::byte> allocate(int64_t bytes);
Bytes download(const void* data, int64_t bytes);

/// Where a tensor's elements lie. Strides may be zero or negative.
struct Layout {
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  int64_t misalignment = 0;  ///< Elements from a 256-byte boundary to the lowest element.

  static Layout dense(int64_t rows, int64_t columns) { return {{rows, columns}, {columns, 1}}; }
  /// One row of memory that serves as every row.
  static Layout repeated(int64_t rows, int64_t columns) { return {{rows, columns}, {0, 1}}; }
};

/// Type, shape, strides and alignment, for a failure message.
std::string describe(const TensorView& view);

/// A tensor on the device, with poison between and around its elements.
class DeviceTensor {
 public:
  /// Holds `elements`, whole dense rows that repeat if the layout has more. The poison is NaN. The
  /// memory ends with the last 16-byte word in use, so that a sanitizer sees a read beyond that.
  static DeviceTensor input(DType dtype, const Layout& layout, std::span<const std::byte> elements);
  /// All poison, with guard bytes at both ends. It reads as a huge number, since NaN and -1 are
  /// right answers for some rows.
  static DeviceTensor output(DType dtype, const Layout& layout);

  const TensorView& view() const { return view_; }

  /// The elements, dense. Throws if any other byte was written.
  Bytes read() const;

  template <class T>
  std::vector<T> read_as() const {
    const Bytes bytes = read();
    const auto* first = reinterpret_cast<const T*>(bytes.data());
    const size_t count = bytes.size() / sizeof(T);
    return {first, first + count};
  }

 private:
  DeviceTensor(DType dtype, const Layout& layout, std::byte poison, int64_t guard);

  int64_t row_count() const;
  /// In bytes from the start of the memory.
  int64_t row_start(int64_t row) const;

  std::shared_ptr<std::byte> memory_;
  int64_t bytes_ = 0;
  std::byte poison_;
  TensorView view_;
};

}  // namespace rollmark::test
