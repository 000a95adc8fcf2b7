#pragma once

#include <string>

#include "backends/common/backend.h"

// What only the vendor's management library knows. Where that is missing, the answers are empty.
namespace rollmark::gpu {

std::string driver_version();
ClockState read_clocks(const std::string& pci_bus_id);

}  // namespace rollmark::gpu
