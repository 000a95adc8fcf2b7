#pragma once

#include "backends/common/philox.h"

namespace rollmark {

/// Benchmark inputs. An element depends on its index alone, so any device can make any part.
struct Distribution {
  enum class Kind : uint8_t {
    kNormal,  ///< Mean `shift`, standard deviation `scale`.
    kPeaked,  ///< Like a language model's logits: a normal bulk under a Zipf head of exponent 1.5.
    kIds,     ///< Integers from 0 up to, but not including, `bound`.
  };

  Kind kind = Kind::kNormal;
  uint64_t seed = 0;
  uint64_t stream = 0;  ///< Tells apart the tensors that share a seed.
  float scale = 1;
  float shift = 0;
  int64_t bound = 1;

  /// Elements 2 * pair and 2 * pair + 1 of a floating-point tensor.
  ROLLMARK_PORTABLE void real_pair(int64_t pair, float (&values)[2]) const {
    const RandomBits bits = philox(seed, static_cast<uint64_t>(pair), stream);
    const float radius = sqrtf(2 * exponential(bits.word[0]));
    const float angle = static_cast<float>(bits.word[1]) * (6.2831853F * 0x1p-32F);
    const float normal[2] = {radius * cosf(angle), radius * sinf(angle)};
    for (int i = 0; i < 2; ++i) {
      const float head = kind == Kind::kPeaked ? 1.5F * exponential(bits.word[2 + i]) : 0;
      values[i] = shift + scale * (normal[i] + head);
    }
  }

  ROLLMARK_PORTABLE int64_t id(int64_t index) const {
    const uint64_t word = random_word(seed, static_cast<uint64_t>(index), stream);
    return static_cast<int64_t>(word % static_cast<uint64_t>(bound));
  }

 private:
  ROLLMARK_PORTABLE static float exponential(uint32_t word) {
    return fabsf(logf((static_cast<float>(word) + 0.5F) * 0x1p-32F));
  }
};

/// A checksum is the wrapping sum of this over a buffer's 8-byte words (the last padded with
/// zeros), so it can be taken in any order.
ROLLMARK_PORTABLE uint64_t checksum_term(uint64_t word, uint64_t index) {
  const uint64_t mixed = (word + index * 0x9E3779B97F4A7C15) * 0xBF58476D1CE4E5B9;
  return mixed ^ (mixed >> 29);
}

}  // namespace rollmark
