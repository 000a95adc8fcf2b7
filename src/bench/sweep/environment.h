#pragma once

#include "bench/protocol.h"
#include "rollmark/tensor.h"

namespace rollmark::sweep {

/// The one environment of a run's rows: what both workers know, with the build and the host. If
/// neither can use the device, it says so in place of a device's name.
Environment merge_environment(Device device, const bench::Greeting& fused,
                              const bench::Greeting& python);

}  // namespace rollmark::sweep
