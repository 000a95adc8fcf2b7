#include "torch_rig.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bench/worker/evidence.h"
#include "bench/worker/host_memory.h"
#include "rollmark/error.h"

namespace rollmark::python {
namespace {

void* address_from(const nb::handle& number) { return PyLong_AsVoidPtr(number.ptr()); }

}  // namespace

DType dtype_named(const std::string& name) {
  for (int code = 0; code <= static_cast<int>(DType::kBool); ++code) {
    const auto dtype = static_cast<DType>(code);
    if (name == "torch." + std::string(to_string(dtype))) return dtype;
  }
  throw bench::WrongAnswer("returned a tensor with the wrong dtype: " + name);
}

void translate(const nb::python_error& error) {
  const nb::object explain = nb::module_::import_("rollmark.bench.errors").attr("explain");
  const auto [status, text] = nb::cast<std::pair<std::string, std::string>>(explain(error.value()));
  if (status == "blocked") throw Unavailable(text);
  if (status == "oom") throw OutOfMemory(text);
  throw bench::WrongAnswer(text);
}

bench::Buffer buffer_of(const nb::handle& tensor, Device device) {
  const auto shape = nb::cast<std::vector<int64_t>>(tensor.attr("shape"));
  const nb::object address =
      nb::module_::import_("rollmark.bench.addresses").attr("address_of")(tensor);
  const DType dtype = dtype_named(nb::cast<std::string>(tensor.attr("dtype").attr("__str__")()));
  return {TensorView::dense(address_from(address), dtype, shape, device),
          std::make_shared<nb::object>(nb::borrow(tensor))};
}

nb::handle tensor_of(const bench::Buffer& buffer) {
  return *static_cast<const nb::object*>(buffer.owner.get());
}

TorchRig::TorchRig(Device device, Runtime& runtime, nb::object torch_device)
    : BackendRig(device, runtime),
      torch_device_(std::move(torch_device)),
      execution_{.stream = address_from(torch_device_.attr("stream")())} {}

void TorchRig::reset_memory(std::optional<int64_t> limit_bytes) {
  guarded([&] { torch_device_.attr("reset_memory")(limit_bytes); });
  BackendRig::reset_memory(limit_bytes);
}

void TorchRig::lift_limit() {
  guarded([&] { torch_device_.attr("lift_limit")(); });
  if (on_host()) bench::cap_host_memory(runtime().free_bytes(), std::nullopt);
}

int64_t TorchRig::peak_bytes(const std::function<void()>& call) {
  if (on_host()) return BackendRig::peak_bytes(call);
  guarded([&] { torch_device_.attr("reset_peak")(); });
  call();
  return guarded([&] { return nb::cast<int64_t>(torch_device_.attr("peak_bytes")()); });
}

bench::Buffer TorchRig::obtain(DType dtype, std::span<const int64_t> shape) {
  return guarded([&] {
    const std::vector<int64_t> sizes(shape.begin(), shape.end());
    return buffer_of(torch_device_.attr("allocate")(to_string(dtype), sizes), device());
  });
}

}  // namespace rollmark::python
