#pragma once

#include <string>
#include <string_view>

namespace rollmark {

/// Valid UTF-8 without a byte-order mark, from UTF-8 or UTF-16. Bytes that are neither are read as
/// Windows-1252.
std::string to_utf8(std::string bytes);

/// The text with each byte that is not valid UTF-8 read as Windows-1252.
std::string repair_utf8(std::string_view text);

/// UTF-16 as UTF-8. Half a surrogate pair becomes U+FFFD.
std::string from_utf16(std::u16string_view units);

}  // namespace rollmark
