#pragma once

#include "bench/worker/provider.h"
#include "errors.h"

namespace rollmark::python {

/// A rollmark.providers.Kernel, called on tensors from a TorchRig on `device`.
std::unique_ptr<bench::Provider> torch_provider(nb::object kernel, Device device);

}  // namespace rollmark::python
