#pragma once

#include <filesystem>
#include <vector>

#include "bench/sweep/plan.h"
#include "rollmark/tensor.h"

namespace rollmark::sweep {

/// The kinds of accelerator whose driver has left files under `root`, best first. It opens no
/// driver, so only a worker can say whether one works; this spares starting workers for the rest.
std::vector<DeviceKind> likely_accelerators(const std::filesystem::path& root = "/");

/// The one environment of a run's rows: what both workers know, with the build and the host. If
/// neither can use the device, it says so in place of a device's name.
Environment merge_environment(Device device, const bench::Greeting& fused,
                              const bench::Greeting& python);

/// Sets the versions of users' code in a case, and a digest of what no commit identifies, in that
/// code and in this build. Without `ask`, Python is not started and those versions stay unknown.
/// Throws InvalidArgument for a module that is not there.
void identify_code(PlannedCase& planned, bool ask);

}  // namespace rollmark::sweep
