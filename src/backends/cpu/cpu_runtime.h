#pragma once

#include <memory>

#include "backends/common/backend.h"

namespace rollmark::cpu {

std::unique_ptr<Runtime> open_runtime();

}  // namespace rollmark::cpu
