#pragma once

#include "bench/worker/provider.h"
#include "bench/workload.h"
#include "torch_rig.h"

namespace rollmark::python {

/// A rollmark.providers.Kernel, called on tensors from a TorchRig on `device`, with the
/// settings of the case as keywords.
std::unique_ptr<bench::Provider> torch_provider(nb::object kernel, const Case& of, Device device);

}  // namespace rollmark::python
