#pragma once

#include <string>

namespace rollmark {

/// Valid UTF-8 without a byte-order mark, from UTF-8 or UTF-16. Bytes that are neither are read as
/// Windows-1252.
std::string to_utf8(std::string bytes);

}  // namespace rollmark
