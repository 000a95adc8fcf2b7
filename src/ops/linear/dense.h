// The head's passes over the whole vocabulary, for one id a row. Each has at least one row.
#pragma once

#include "ops/linear/cache.h"

namespace rollmark::linear {

void dense_forward(const Job& job, const LogpArgs& args, const Cache& cache,
                   std::span<std::byte> workspace, const Execution& execution);

/// Writes the gradients of the columns that count, of which there is at least one.
void dense_backward(const Job& job, const LogpBackwardArgs& args, const Cache& cache,
                    const Gradients& out, std::span<std::byte> workspace,
                    const Execution& execution);

}  // namespace rollmark::linear
