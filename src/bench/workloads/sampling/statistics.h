#pragma once

#include "bench/workloads/sampling/rules.h"

namespace rollmark::bench {

/// Judges many draws from one row of logits: those of one call after another, `rows` in each.
/// Throws WrongAnswer if one is not allowed, or if independent draws with the right probabilities
/// would give their like less than once in a thousand million tries.
void check_draws(const AllowedDraws& allowed, std::span<const int64_t> tokens, int64_t rows);

}  // namespace rollmark::bench
