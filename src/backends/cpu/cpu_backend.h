#pragma once

#include <memory>

#include "backends/common/backend.h"

namespace rollmark::cpu {

std::unique_ptr<Backend> open_backend();

}  // namespace rollmark::cpu
