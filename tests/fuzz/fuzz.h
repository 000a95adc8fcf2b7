#pragma once

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>

#include "rollmark/error.h"
#include "support/text.h"

namespace rollmark {

/// Each target defines this. It gets what `read_text` would give for a file of the fuzzer's bytes.
void fuzz(const std::string& text);

inline void require(bool holds, const char* property) {
  if (holds) return;
  std::cerr << "does not hold: " << property << '\n';
  std::abort();
}

/// InvalidArgument is the one way in which a reader may refuse.
bool accepts(const auto& read) {
  try {
    read();
    return true;
  } catch (const InvalidArgument&) {
    return false;
  }
}

}  // namespace rollmark

// NOLINTNEXTLINE(misc-definitions-in-headers): one file of each program includes this.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string text;
  const auto decode = [&] { text = rollmark::decode_text(std::string(data, data + size)); };
  if (rollmark::accepts(decode)) rollmark::fuzz(text);
  return 0;
}
