#pragma once

#include "backends/common/head.h"
#include "backends/common/logp_args.h"

// The head's product on compute capability 9.0, with the softmax folded into its epilogue, so that
// logits never leave the registers. `args.in.logits` is not used, and `args.in.columns` is the
// weight's rows. Calls are queued on a stream of the current device.
namespace rollmark::gpu::hopper {

/// Whether the copy engine can read this operand: 16-bit, with dense rows aligned to 16 bytes.
bool can_read(const Matrix& operand);

/// The scratch that takes `rows` rows at once. With less, the forward takes them in several turns,
/// and gives the same bits; it needs at least that for min(rows, kRowsPerTurn).
int64_t forward_scratch_bytes(int64_t rows, int64_t columns);
inline constexpr int64_t kRowsPerTurn = 256;

/// Batch invariant.
void linear_logp(const Head& head, const LogpArgs& args, Scratch scratch, void* stream);

int64_t gradient_scratch_bytes(int64_t rows, int64_t columns);

/// Recomputes the logits, and writes their gradient times the device's `*scale` to
/// `args.grad_logits`: of the operands' type, aligned to 16 bytes, with one row stride that is a
/// multiple of 8. Columns from `args.in.columns` up to the next multiple of 8 are overwritten.
void logit_gradients(const Head& head, const LogpBackwardArgs& args, const float* scale,
                     Scratch scratch, void* stream);

}  // namespace rollmark::gpu::hopper
