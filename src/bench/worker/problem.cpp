#include "bench/worker/problem.h"

#include "ops/backends.h"
#include "rollmark/error.h"

namespace rollmark::bench {
namespace {

template <class Tensors>
int64_t total_bytes(const Tensors& tensors) {
  int64_t bytes = 0;
  for (const auto& tensor : tensors) {
    bytes += Buffer{TensorView::dense(nullptr, tensor.dtype, tensor.shape)}.bytes();
  }
  return bytes;
}

}  // namespace

std::vector<TensorView> views_of(std::span<const Buffer> buffers) {
  std::vector<TensorView> views;
  for (const Buffer& buffer : buffers) views.push_back(buffer.view);
  return views;
}

Work Problem::floor(Rig& rig) const { return plain_passes(rig, {{input_bytes(), output_bytes()}}); }

Work Problem::fused(Rig& /*rig*/, Views /*in*/, Views /*out*/) const {
  throw Unavailable("Rollmark has no kernel for this workload: choose another provider");
}

std::string Problem::fused_backend(Views in) const { return backend_for(in.front().device).name(); }

int64_t Problem::input_bytes() const { return total_bytes(inputs); }
int64_t Problem::output_bytes() const { return total_bytes(outputs); }

}  // namespace rollmark::bench
