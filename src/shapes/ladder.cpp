#include "shapes/ladder.h"

#include <algorithm>

namespace rollmark {

Extent split_tokens(int64_t tokens) {
  constexpr int64_t kLongestSequence = 512;
  int64_t seq_len = std::min(tokens, kLongestSequence);
  while (tokens % seq_len != 0) --seq_len;
  return {.batch = tokens / seq_len, .seq_len = seq_len};
}

}  // namespace rollmark
