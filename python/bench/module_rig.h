#pragma once

#include "torch_rig.h"

namespace rollmark::python {

/// A rig that needs none of our back ends: all of it is PyTorch's module for the device.
std::unique_ptr<bench::Rig> module_rig(Device device, const nb::object& torch_device);

}  // namespace rollmark::python
