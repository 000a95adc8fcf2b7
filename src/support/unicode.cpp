#include "support/unicode.h"

#include <cstdint>
#include <cstring>
#include <string_view>

namespace rollmark {
namespace {

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
constexpr char32_t kReplacement = 0xFFFD;

bool is_surrogate(char32_t code) { return code >= 0xD800 && code < 0xE000; }

void append_code(std::string& text, char32_t code) {
  const int trailing = int{code >= 0x80} + int{code >= 0x800} + int{code >= 0x10000};
  const unsigned lead = trailing == 0 ? 0 : 0xFF80U >> trailing;
  text += static_cast<char>(lead | code >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
}

/// The length of the UTF-8 sequence that `text` starts with; 0 if it is not valid.
size_t sequence_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = size_t{2} + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  if (lead < 0xC2 || lead > 0xF4 || length > text.size()) return 0;
  char32_t code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xC0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3F);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  return overlong || is_surrogate(code) || code > 0x10FFFF ? 0 : length;
}

size_t valid_prefix(std::string_view text) {
  size_t at = 0;
  while (at < text.size()) {
    uint64_t eight = ~uint64_t{0};
    if (at + 8 <= text.size()) std::memcpy(&eight, text.data() + at, 8);
    const size_t length = (eight & 0x8080808080808080) == 0 ? 8 : sequence_length(text.substr(at));
    if (length == 0) break;
    at += length;
  }
  return at;
}

char32_t from_windows_1252(uint8_t byte) {
  constexpr std::u32string_view kFrom0x80 = U"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8DŽ\x8F\x90‘’“”•–—˜™š›œ\x9DžŸ";
  static_assert(kFrom0x80.size() == 32);
  return byte < 0xA0 ? kFrom0x80[byte - 0x80] : byte;
}

std::u16string utf16_units(std::string_view bytes, bool big_endian) {
  std::u16string units(bytes.size() / 2, 0);
  for (size_t i = 0; i < units.size(); ++i) {
    const auto first = static_cast<uint8_t>(bytes[2 * i]);
    const auto second = static_cast<uint8_t>(bytes[2 * i + 1]);
    units[i] = static_cast<char16_t>(big_endian ? first << 8 | second : second << 8 | first);
  }
  return units;
}

}  // namespace

std::string from_utf16(std::u16string_view units) {
  std::string text;
  for (size_t i = 0; i < units.size(); ++i) {
    char32_t code = units[i];
    if (code >> 10 == 0x36 && i + 1 < units.size() && units[i + 1] >> 10 == 0x37) {
      code = 0x10000 + ((code & 0x3FF) << 10 | (units[++i] & 0x3FF));
    }
    append_code(text, is_surrogate(code) ? kReplacement : code);
  }
  return text;
}

std::string repair_utf8(std::string_view text) {
  std::string repaired;
  while (true) {
    const size_t valid = valid_prefix(text);
    repaired += text.substr(0, valid);
    if (valid == text.size()) return repaired;
    append_code(repaired, from_windows_1252(static_cast<uint8_t>(text[valid])));
    text.remove_prefix(valid + 1);
  }
}

std::string to_utf8(std::string bytes) {
  // Without a mark, UTF-16 shows in the zero byte of a first character that is ASCII.
  const bool pair = bytes.size() >= 2;
  const bool little = bytes.starts_with("\xFF\xFE") || (pair && bytes[0] != 0 && bytes[1] == 0);
  const bool big = bytes.starts_with("\xFE\xFF") || (pair && bytes[0] == 0 && bytes[1] != 0);
  if (little || big) {
    bytes = from_utf16(utf16_units(bytes, big));
  } else if (valid_prefix(bytes) < bytes.size()) {
    bytes = repair_utf8(bytes);
  }
  if (bytes.starts_with(kUtf8Mark)) bytes.erase(0, kUtf8Mark.size());
  return bytes;
}

}  // namespace rollmark
