#pragma once

#include <filesystem>
#include <vector>

#include "bench/protocol.h"
#include "rollmark/tensor.h"

namespace rollmark::sweep {

/// The kinds of accelerator whose driver has left files under `root`, best first. It opens no
/// driver, so only a worker can say whether one works; this spares starting workers for the rest.
std::vector<DeviceKind> likely_accelerators(const std::filesystem::path& root = "/");

/// The one environment of a run's rows: what both workers know, with the build and the host. If
/// neither can use the device, it says so in place of a device's name.
Environment merge_environment(Device device, const bench::Greeting& fused,
                              const bench::Greeting& python);

/// A digest of the code that the commit does not identify: the file of a user's provider, if
/// `source` names one, and this build if it has uncommitted changes. Empty if there is neither.
std::string code_digest(const std::string& source);

}  // namespace rollmark::sweep
