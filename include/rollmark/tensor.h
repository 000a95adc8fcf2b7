#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace rollmark {

enum class DType : uint8_t { kFloat16, kBFloat16, kFloat32, kFloat64, kInt32, kInt64, kBool };

/// Bytes in one element.
int64_t size_of(DType dtype);
/// PyTorch's name for the type, such as "bfloat16".
std::string_view to_string(DType dtype);

enum class DeviceKind : uint8_t { kCpu, kCuda, kRocm, kXpu, kNpu };

struct Device {
  DeviceKind kind = DeviceKind::kCpu;
  int index = 0;

  bool operator==(const Device&) const = default;
};

std::string_view to_string(DeviceKind kind);
/// "cpu", "cuda:0", ...
std::string to_string(Device device);

inline constexpr int kMaxRank = 8;

/// Memory that the caller owns. Strides count elements.
struct TensorView {
  void* data = nullptr;
  DType dtype = DType::kFloat32;
  Device device;
  int rank = 0;
  std::array<int64_t, kMaxRank> shape{};
  std::array<int64_t, kMaxRank> strides{};

  /// A row-major view with no gaps.
  static TensorView dense(void* data, DType dtype, std::span<const int64_t> shape,
                          Device device = {});
  static TensorView dense(void* data, DType dtype, std::initializer_list<int64_t> shape,
                          Device device = {});

  int64_t elements() const;
  bool is_dense() const;
};

/// One value for every row, or a tensor on the logits' device that holds a value per row.
template <class Scalar>
using PerRow = std::variant<Scalar, TensorView>;

/// Where a call runs. On a GPU it is queued on `stream` and never waits.
struct Execution {
  void* stream = nullptr;  ///< The vendor's stream handle; null is the default stream.
  int threads = 0;         ///< CPU threads; 0 is one for each usable core, up to OMP_NUM_THREADS.
};

}  // namespace rollmark
