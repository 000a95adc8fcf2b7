// The steps that sample and linear_sample share.
#pragma once

#include "backends/common/backend.h"
#include "ops/batch.h"

namespace rollmark {

/// All but the logits, which have `width` columns.
SampleArgs checked_sampling(const Batch& batch, int64_t width, const SampleOutputs& out,
                            const SampleOptions& options);

/// Where the caller gave no offsets, makes them from a hash of these rows.
void derive_offsets(SampleArgs& args, const SampleOptions& options, const MatrixOperand& rows,
                    int64_t columns, Backend& backend, const Execution& execution);

void draw(const SampleArgs& args, Backend& backend, const Execution& execution);

}  // namespace rollmark
