#pragma once

#include <gmock/gmock.h>

#include <string>

#include "rollmark/error.h"

namespace rollmark {

/// Matches a function that throws InvalidArgument with these words in its message.
inline auto refuses(const std::string& words) {
  return testing::ThrowsMessage<InvalidArgument>(testing::HasSubstr(words));
}

}  // namespace rollmark
