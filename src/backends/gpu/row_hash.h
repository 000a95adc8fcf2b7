#pragma once

#include "backends/common/sample_args.h"

namespace rollmark::gpu {

/// Queues its work on a stream of the current device.
void hash_rows(const RowHashArgs& args, void* stream);

}  // namespace rollmark::gpu
