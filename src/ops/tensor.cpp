#include "rollmark/tensor.h"

#include "rollmark/error.h"

namespace rollmark {

int64_t size_of(DType dtype) {
  constexpr std::array kSizes{2, 2, 4, 8, 4, 8, 1};
  return kSizes.at(static_cast<size_t>(dtype));
}

std::string_view to_string(DType dtype) {
  constexpr std::array kNames{"float16", "bfloat16", "float32", "float64",
                              "int32",   "int64",    "bool"};
  return kNames.at(static_cast<size_t>(dtype));
}

std::string_view to_string(DeviceKind kind) {
  constexpr std::array kNames{"cpu", "cuda", "rocm", "xpu", "npu"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string to_string(Device device) {
  const std::string kind(to_string(device.kind));
  return device.kind == DeviceKind::kCpu ? kind : kind + ":" + std::to_string(device.index);
}

TensorView TensorView::dense(void* data, DType dtype, std::span<const int64_t> shape,
                             Device device) {
  if (shape.size() > kMaxRank) {
    throw InvalidArgument("a tensor may have at most " + std::to_string(kMaxRank) +
                          " dimensions, got " + std::to_string(shape.size()));
  }
  TensorView view{data, dtype, device, static_cast<int>(shape.size())};
  int64_t stride = 1;
  for (int dim = view.rank - 1; dim >= 0; --dim) {
    view.shape[dim] = shape[dim];
    view.strides[dim] = stride;
    stride *= shape[dim];
  }
  return view;
}

TensorView TensorView::dense(void* data, DType dtype, std::initializer_list<int64_t> shape,
                             Device device) {
  return dense(data, dtype, std::span(shape.begin(), shape.size()), device);
}

int64_t TensorView::elements() const {
  int64_t count = 1;
  for (int dim = 0; dim < rank; ++dim) count *= shape[dim];
  return count;
}

bool TensorView::is_dense() const {
  int64_t stride = 1;
  for (int dim = rank - 1; dim >= 0; --dim) {
    if (shape[dim] != 1 && strides[dim] != stride) return elements() == 0;
    stride *= shape[dim];
  }
  return true;
}

}  // namespace rollmark
