#pragma once

#include <filesystem>
#include <vector>

#include "rollmark/tensor.h"

namespace rollmark::sweep {

/// The kinds of accelerator whose driver has left files under `root`, best first. It opens no
/// driver, so only a worker can say whether one works; this spares starting workers for the rest.
std::vector<DeviceKind> likely_accelerators(const std::filesystem::path& root = "/");

}  // namespace rollmark::sweep
