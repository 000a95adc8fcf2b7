#include "call.h"

#include <algorithm>
#include <string>

#include "exchange.h"
#include "rollmark/error.h"

namespace rollmark::python {
namespace {

const ExchangeTable* table = nullptr;

std::optional<DType> dtype_of(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  const auto is = [&](Code code, uint8_t bits) {
    return dtype == nb::dlpack::dtype{static_cast<uint8_t>(code), bits, 1};
  };
  if (is(Code::Bfloat, 16)) return DType::kBFloat16;
  if (is(Code::Float, 16)) return DType::kFloat16;
  if (is(Code::Float, 32)) return DType::kFloat32;
  if (is(Code::Float, 64)) return DType::kFloat64;
  if (is(Code::Int, 32)) return DType::kInt32;
  if (is(Code::Int, 64)) return DType::kInt64;
  if (is(Code::Bool, 8)) return DType::kBool;
  return std::nullopt;
}

// A ROCm PyTorch calls its devices "cuda", but tells the truth here.
std::optional<Device> device_of(nb::dlpack::device device) {
  switch (device.device_type) {
    case kExchangeCpu:
    case kExchangePinned:
      return Device{};
    case kExchangeCuda:
      return Device{DeviceKind::kCuda, device.device_id};
    case kExchangeRocm:
      return Device{DeviceKind::kRocm, device.device_id};
    case kExchangeOneApi:
      return Device{DeviceKind::kXpu, device.device_id};
    default:
      return std::nullopt;
  }
}

}  // namespace

void attach(nb::handle tensor_type) {
  const nb::object capsule = nb::getattr(tensor_type, ExchangeTable::kAttribute, nb::none());
  const ExchangeTable* found = nullptr;
  if (PyCapsule_IsValid(capsule.ptr(), ExchangeTable::kCapsuleName) != 0) {
    found = static_cast<const ExchangeTable*>(
        PyCapsule_GetPointer(capsule.ptr(), ExchangeTable::kCapsuleName));
  }
  while (found != nullptr && found->major_version != ExchangeTable::kMajorVersion) {
    found = found->older;
  }
  if (found == nullptr || found->describe == nullptr) {
    throw nb::import_error("Rollmark's ops need PyTorch 2.11 or newer: pip install -U torch");
  }
  table = found;
}

std::span<std::byte> bytes_of(const std::optional<TensorView>& tensor) {
  if (!tensor || tensor->elements() == 0) return {};
  return {static_cast<std::byte*>(tensor->data),
          static_cast<size_t>(tensor->elements() * size_of(tensor->dtype))};
}

TensorView Call::view(std::string_view name, nb::handle tensor) const {
  const TensorView view = output(name, tensor);
  if (view.elements() == 0) return view;
  auto last = nb::cast<int64_t>(tensor.attr("storage_offset")());
  for (int dim = 0; dim < view.rank; ++dim) last += (view.shape[dim] - 1) * view.strides[dim];
  const int64_t needed = (last + 1) * size_of(view.dtype);
  const nb::object held = tensor.attr("untyped_storage")().attr("nbytes")();
  if (nb::cast<int64_t>(held) < needed) {
    refuse(name, "have a storage of " + std::to_string(needed) + " bytes or more",
           nb::str("one that was freed or shrunk to {}").format(held));
  }
  return view;
}

TensorView Call::output(std::string_view name, nb::handle tensor) const {
  if (table == nullptr) throw Unavailable("call rollmark._C.attach(torch.Tensor) first");
  nb::dlpack::dltensor source;
  if (table->describe(tensor.ptr(), &source) != 0) {
    PyErr_Clear();
    refuse(name, "be a strided tensor of a usual type with memory of its own",
           tensor.attr("type")());
  }
  const std::optional<DType> dtype = dtype_of(source.dtype);
  if (!dtype) refuse(name, "have a supported type", tensor.attr("dtype"));
  std::optional<Device> device = device_of(source.device);
  if (!device) refuse(name, "be on a supported device", tensor.attr("device"));
  // DLPack numbers all of SYCL's devices, CPUs included. PyTorch and we number its GPUs.
  if (device->kind == DeviceKind::kXpu) device->index = nb::cast<int>(tensor.attr("get_device")());
  if (source.ndim > kMaxRank) refuse(name, "have at most 8 dimensions", nb::int_(source.ndim));

  TensorView view{static_cast<char*>(source.data) + source.byte_offset, *dtype, *device,
                  source.ndim};
  std::copy_n(source.shape, source.ndim, view.shape.begin());
  std::copy_n(source.strides, source.ndim, view.strides.begin());
  return view;
}

std::optional<TensorView> Call::optional_view(std::string_view name, nb::handle tensor) const {
  if (tensor.is_none()) return std::nullopt;
  return view(name, tensor);
}

std::optional<TensorView> Call::optional_output(std::string_view name, nb::handle tensor) const {
  if (tensor.is_none()) return std::nullopt;
  return output(name, tensor);
}

void* Call::current_stream(Device device) {
  if (device.kind == DeviceKind::kXpu) {  // The table knows only CUDA's and ROCm's streams.
    const nb::object stream =
        nb::module_::import_("torch.xpu").attr("current_stream")(device.index);
    return PyLong_AsVoidPtr(stream.attr("sycl_queue").ptr());
  }
  if (device.kind != DeviceKind::kCuda && device.kind != DeviceKind::kRocm) return nullptr;
  const ExchangeDevice type = device.kind == DeviceKind::kCuda ? kExchangeCuda : kExchangeRocm;
  void* stream = nullptr;
  if (table->current_stream(type, device.index, &stream) != 0) throw nb::python_error();
  return stream;
}

void Call::refuse(std::string_view name, std::string_view expected, nb::handle got) const {
  throw InvalidArgument(std::string(op_) + ": " + std::string(name) + " must " +
                        std::string(expected) + ", got " + nb::str(got).c_str());
}

}  // namespace rollmark::python
