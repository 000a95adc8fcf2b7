#pragma once

#include <nanobind/nanobind.h>

#include "bench/worker/backend_rig.h"

namespace rollmark::python {

namespace nb = nanobind;

/// Throws the harness's error of the same meaning: Unavailable, OutOfMemory or WrongAnswer.
[[noreturn]] void translate(const nb::python_error& error);

/// `work()`, with what Python raises in it translated.
template <class Work>
auto guarded(const Work& work) {
  try {
    return work();
  } catch (const nb::python_error& error) {
    translate(error);
  }
}

/// From "torch.float16". Throws WrongAnswer if the harness has no such type.
DType dtype_named(const std::string& name);

/// A contiguous torch.Tensor on `device`.
bench::Buffer buffer_of(const nb::handle& tensor, Device device);

/// The torch.Tensor behind a buffer from `buffer_of` or a TorchRig.
nb::handle tensor_of(const bench::Buffer& buffer);

/// A runtime's clock and passes on PyTorch's stream, with tensors and memory figures from a
/// rollmark.bench.device.TorchDevice.
class TorchRig : public bench::BackendRig {
 public:
  TorchRig(Device device, Runtime& runtime, nb::object torch_device);

  Execution execution() const override { return execution_; }
  void reset_memory(std::optional<int64_t> limit_bytes) override;
  int64_t peak_bytes(const std::function<void()>& call) override;

  const nb::object& torch_device() const { return torch_device_; }
  /// Until the next `reset_memory`, PyTorch may allocate past the limit.
  void lift_limit();

 private:
  bench::Buffer obtain(DType dtype, std::span<const int64_t> shape) override;

  nb::object torch_device_;
  Execution execution_;
};

/// A rig that needs none of our back ends: all of it is PyTorch's module for the device.
std::unique_ptr<TorchRig> module_rig(Device device, const nb::object& torch_device);

}  // namespace rollmark::python
