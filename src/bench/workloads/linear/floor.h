#pragma once

#include "bench/worker/floor.h"
#include "records/record.h"

namespace rollmark::bench {

/// The rows that need a product with the whole weight: for their logits, and for each gradient.
struct ProductRows {
  int64_t forward = 0;
  int64_t backward = 0;
  bool trains_weight = false;
};

/// The library's products and nothing else, at the case's `hidden` and `vocab`. Results have the
/// operands' type. Tokens are taken in turns only if memory is short.
Work bare_products(Rig& rig, const Case& of, const ProductRows& rows);

}  // namespace rollmark::bench
