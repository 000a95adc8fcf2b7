// The size of the head's cache, for a compiler to which the number of tokens is a symbol.
#pragma once

#include "rollmark/linear.h"

namespace rollmark::linear {

struct Sizes;

/// With no loan, `fixed_bytes + tokens * token_bytes` hold a whole cache. All are zero where the
/// path caches nothing.
struct CacheGrowth {
  int64_t fixed_bytes = 0;
  int64_t token_bytes = 0;
  int64_t default_tokens = 0;  ///< The default is a whole cache up to so many, and none beyond.
  bool frozen = false;
};

/// These read neither the number of tokens, nor `cache_bytes` and `can_lend`.
CacheGrowth cache_growth(Sizes of, LinearTraining training);
/// For dense bfloat16 operands.
CacheGrowth cache_growth(Device device, int64_t vocab, int64_t hidden,
                         const LinearTraining& training);

}  // namespace rollmark::linear
