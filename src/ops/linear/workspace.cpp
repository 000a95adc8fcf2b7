#include "ops/linear/workspace.h"

#include <algorithm>

#include "base/integers.h"

namespace rollmark::linear {

Arena::Arena(const Batch& batch, std::span<std::byte> workspace, int64_t minimum) {
  if (workspace.data() == nullptr || std::ssize(workspace) < minimum) {
    batch.refuse("the workspace", "hold at least " + std::to_string(minimum) + " bytes",
                 workspace.data() == nullptr ? "none" : std::to_string(workspace.size()));
  }
  start_ = workspace.data() + -reinterpret_cast<uintptr_t>(workspace.data()) % kAlignment;
}

Scratch Arena::take(int64_t bytes) {
  const Scratch taken{start_ != nullptr ? start_ + used_ : nullptr, bytes};
  used_ += round_up(bytes, kAlignment);
  return taken;
}

Matrix Arena::matrix(DType dtype, int64_t rows, int64_t columns) {
  const int64_t row_bytes = round_up(columns * size_of(dtype), 128);
  return {take(rows * row_bytes).data, dtype, rows, columns, row_bytes / size_of(dtype)};
}

DifferentiatePlaces place_gradients(Arena& arena, int64_t rows, int64_t width) {
  return {.columns = arena.array<int32_t>(rows * width),
          .gradients = arena.array<float>(rows * width),
          .dense_upstream = arena.array<float>(2 * rows)};
}

Chunking::Chunking(int64_t columns, const std::function<void(Arena&, int64_t)>& lay_out)
    : steps_(ceil_div(columns, kStep)) {
  Arena fixed;
  Arena one_step;
  lay_out(fixed, 0);
  lay_out(one_step, kStep);
  fixed_bytes_ = fixed.needed();
  step_bytes_ = std::max<int64_t>(one_step.needed() - fixed_bytes_, 1);
}

LinearPlan Chunking::plan(int64_t chunk_bytes) const {
  const int64_t columns =
      width(fixed_bytes_ + round_up(std::max<int64_t>(chunk_bytes, 1), step_bytes_));
  return {{}, minimum_bytes(), fixed_bytes_ + columns / kStep * step_bytes_};
}

int64_t Chunking::width(int64_t workspace_bytes) const {
  if (steps_ == 0) return 0;
  const int64_t chunks = ceil_div(steps_, (workspace_bytes - fixed_bytes_) / step_bytes_);
  return ceil_div(steps_, chunks) * kStep;
}

int64_t chunk_bytes(const Sizes& of) {
  // Each chunk is a pass over the hidden states or their gradient, so it should outweigh them.
  const int64_t most = std::max(of.library.chunk_bytes, of.hidden_bytes(DType::kFloat32));
  if (!of.fused) return most;
  // That of equal chunks over the whole vocabulary. Fewer columns, the rest being cached, might
  // otherwise be cut into wider chunks, and the cache would raise the peak.
  const Chunking whole(of.vocab, [&](Arena& arena, int64_t width) {
    arena.take(fused::panels_bytes(of.tokens, width));
  });
  return whole.plan(most).recommended_bytes - Arena().needed();
}

}  // namespace rollmark::linear
