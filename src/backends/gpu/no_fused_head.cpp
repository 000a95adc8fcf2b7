// Stands where hopper/ is left out.
#include "backends/gpu/head.h"

namespace rollmark::gpu {

std::unique_ptr<FusedHead> open_fused_head(int /*device*/, const Chip& /*chip*/) { return nullptr; }

}  // namespace rollmark::gpu
