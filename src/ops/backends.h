#pragma once

#include "backends/common/backend.h"

namespace rollmark {

/// The device's back end, opened on first use and kept for the life of the process. Throws
/// Unavailable, with the cause and the remedy, if it is not built or the device is not there.
Backend& backend_for(Device device);

/// How many devices of this kind our kernels can run on: at least one, or it throws as above.
int device_count(DeviceKind kind);

}  // namespace rollmark
