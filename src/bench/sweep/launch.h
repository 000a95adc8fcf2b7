#pragma once

#include "bench/sweep/remote_worker.h"
#include "rollmark/tensor.h"

namespace rollmark::sweep {

/// This program again, as the worker that runs our kernels.
WorkerKind fused_worker(Device device);

/// The worker for every other provider. Its interpreter is $ROLLMARK_PYTHON, else the one beside
/// the path that this program was called by, else python3.
WorkerKind python_worker(Device device);

}  // namespace rollmark::sweep
