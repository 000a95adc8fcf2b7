#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <span>
#include <string_view>

#include "rollmark/tensor.h"

namespace rollmark::python {

namespace nb = nanobind;

using Tensor = nb::handle;  // Or None, where the C++ API has an optional.
using Fields = nb::handle;  // A named tuple of those, with the fields of the C++ struct.
using OptionalReal = std::optional<double>;
using OptionalInteger = std::optional<int64_t>;

/// Call once, with torch.Tensor, before any tensor is read.
void attach(nb::handle tensor_type);

/// The memory of a dense tensor. There is none without one, or if it is empty.
std::span<std::byte> bytes_of(const std::optional<TensorView>& tensor);

/// One call of an op: reads PyTorch's tensors in place, and runs the op where PyTorch would.
class Call {
 public:
  Call(std::string_view op, int threads) : op_(op), threads_(threads) {}

  /// Refuses a tensor whose storage was freed or shrunk under it, as FSDP does to a weight.
  TensorView view(std::string_view name, nb::handle tensor) const;
  /// Saves that check, for a tensor that was allocated for this call.
  TensorView output(std::string_view name, nb::handle tensor) const;
  /// Both are empty for None.
  std::optional<TensorView> optional_view(std::string_view name, nb::handle tensor) const;
  std::optional<TensorView> optional_output(std::string_view name, nb::handle tensor) const;

  /// `scalar` counts only if `tensor` is None.
  template <class Scalar>
  PerRow<Scalar> per_row(std::string_view name, nb::handle tensor, Scalar scalar) const {
    if (tensor.is_none()) return scalar;
    return view(name, tensor);
  }

  /// Calls `op` without the GIL, with an Execution on the current stream of `device`.
  template <class Op>
  void run(Device device, const Op& op) const {
    const Execution execution{current_stream(device), threads_};
    const nb::gil_scoped_release unlocked;
    op(execution);
  }

 private:
  static void* current_stream(Device device);
  [[noreturn]] void refuse(std::string_view name, std::string_view expected, nb::handle got) const;

  std::string_view op_;
  int threads_;
};

}  // namespace rollmark::python
