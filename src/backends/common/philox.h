#pragma once

#include "backends/common/portable.h"

namespace rollmark {

struct RandomBits {
  uint32_t word[4];
};

/// Philox4x32-10 (Salmon et al., 2011) at the 128-bit counter (low, high).
ROLLMARK_PORTABLE RandomBits philox(uint64_t key, uint64_t low, uint64_t high) {
  auto key0 = static_cast<uint32_t>(key);
  auto key1 = static_cast<uint32_t>(key >> 32);
  RandomBits x{{static_cast<uint32_t>(low), static_cast<uint32_t>(low >> 32),
                static_cast<uint32_t>(high), static_cast<uint32_t>(high >> 32)}};
  for (int round = 0; round < 10; ++round) {
    const uint64_t a = uint64_t{0xD2511F53} * x.word[0];
    const uint64_t b = uint64_t{0xCD9E8D57} * x.word[2];
    x = {{static_cast<uint32_t>(b >> 32) ^ x.word[1] ^ key0, static_cast<uint32_t>(b),
          static_cast<uint32_t>(a >> 32) ^ x.word[3] ^ key1, static_cast<uint32_t>(a)}};
    key0 += 0x9E3779B9;
    key1 += 0xBB67AE85;
  }
  return x;
}

ROLLMARK_PORTABLE uint64_t random_word(uint64_t key, uint64_t low, uint64_t high) {
  const RandomBits bits = philox(key, low, high);
  return uint64_t{bits.word[1]} << 32 | bits.word[0];
}

/// In [0, 1), with 53 random bits: a float's 24 would never reach a far tail.
ROLLMARK_PORTABLE double uniform_of(uint64_t word) {
  return static_cast<double>(word >> 11) * 0x1p-53;
}

}  // namespace rollmark
