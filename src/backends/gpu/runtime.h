#pragma once

#include <memory>

#include "backends/common/backend.h"

namespace rollmark::gpu {

std::unique_ptr<Runtime> open_runtime(int device);

}  // namespace rollmark::gpu
