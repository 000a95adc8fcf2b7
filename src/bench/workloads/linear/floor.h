#pragma once

#include "bench/worker/floor.h"
#include "bench/workloads/linear/problem.h"

namespace rollmark::bench {

/// The library's products and nothing else: the logits of the rows that are scored, and each
/// gradient over the rows that are live.
/// Results have the operands' type. Tokens are taken in turns only if memory is short.
Work bare_products(Rig& rig, const Case& of, const LinearWork& work);

}  // namespace rollmark::bench
