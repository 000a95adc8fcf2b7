#include "backends/gpu/head.h"
#include "rollmark/error.h"

namespace rollmark::gpu {

std::unique_ptr<Blas> open_blas() {
  throw Unavailable(
      "the hip back end has no matrix product, which linear_logp needs: make the logits with "
      "PyTorch and call selected_logp");
}

}  // namespace rollmark::gpu
