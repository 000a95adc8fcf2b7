#pragma once

#include "bench/workload.h"
#include "ops/linear/sizes.h"

namespace rollmark::bench {

/// What the op would find out from dense inputs on that hardware.
linear::Sizes op_sizes(const Case& of, Hardware hardware);

}  // namespace rollmark::bench
