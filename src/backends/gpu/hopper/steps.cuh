// The fused head on compute capability 9.0. Calls are queued on a stream of the current device.
#pragma once

#include "backends/gpu/hopper/operands.cuh"

namespace rollmark::gpu::hopper {

std::unique_ptr<ForwardSteps> start_forward(const ForwardTurn& turn, int device, void* stream);
std::unique_ptr<BackwardSteps> start_backward(const BackwardPass& pass, int device, int processors,
                                              void* stream);
void store_logits(const Head& head, const SampleArgs& args, float* bias, void* stream);

/// sum += panels * weight, in the listed blocks of rows. The chunk at column 0 starts the sum.
/// Without `parts` no tile is split, which saves a launch.
void multiply_by_weight(const Head& head, const Chunk& chunk, BlockList tokens, const Matrix& sum,
                        float* parts, void* stream);

/// out = panels^T * hidden, over the listed blocks of rows, and times `scale->down` if that is
/// there.
void multiply_by_hidden(const Matrix& hidden, const Chunk& chunk, BlockList tokens,
                        const GradientScale* scale, const Matrix& out, void* stream);

}  // namespace rollmark::gpu::hopper
