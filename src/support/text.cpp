#include "support/text.h"

#include <rapidjson/encodedstream.h>

namespace rollmark {
namespace {

/// A string as RapidJSON's encoders want it.
struct Output {
  using Ch = char;
  void Put(char c) { text += c; }
  std::string text;
};

/// Insertions, deletions, replacements and swaps of neighbours cost one each.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector cost(a.size() + 1, std::vector<size_t>(b.size() + 1));  // Between their prefixes.
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      cost[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      const size_t replaced = cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      const bool swaps = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      const size_t swapped = swaps ? cost[i - 2][j - 2] + 1 : SIZE_MAX;
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, replaced, swapped});
    }
  }
  return cost.back().back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\u00A0";
  while (!text.empty() && (is_space(text.front()) || text.starts_with(kNoBreakSpace))) {
    text.remove_prefix(is_space(text.front()) ? 1 : kNoBreakSpace.size());
  }
  while (!text.empty() && (is_space(text.back()) || text.ends_with(kNoBreakSpace))) {
    text.remove_suffix(is_space(text.back()) ? 1 : kNoBreakSpace.size());
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (is_letter(c)) c |= 0x20;
  }
  return lower;
}

std::string letters_and_digits(std::string_view text) {
  std::string kept = lower_case(text);
  std::erase_if(kept, [](char c) { return !is_letter(c) && !is_digit(c); });
  return kept;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string replaced;
  for (size_t at = 0; (at = text.find(from)) != std::string::npos;
       text.remove_prefix(at + from.size())) {
    replaced.append(text.substr(0, at)).append(to);
  }
  return replaced.append(text);
}

std::string valid_utf8(std::string_view bytes) {
  if (is_ascii(bytes)) return std::string(bytes);
  std::string text;
  while (!bytes.empty()) {
    rapidjson::MemoryStream in(bytes.data(), bytes.size());
    unsigned code = 0;
    const bool valid = rapidjson::UTF8<>::Decode(in, &code);
    text += valid ? bytes.substr(0, in.Tell()) : "\uFFFD";
    bytes.remove_prefix(valid ? in.Tell() : 1);
  }
  return text;
}

std::string decode_text(std::string bytes) {
  if (is_ascii(bytes) && bytes.find('\r') == std::string::npos &&
      bytes.find('\0') == std::string::npos)
    return bytes;
  Output out;
  out.text.reserve(bytes.size());
  rapidjson::MemoryStream raw(bytes.data(), bytes.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> in(raw);
  bool valid = true;
  for (unsigned code = 0;
       in.Peek() != 0 && (valid = rapidjson::AutoUTF<unsigned>::Decode(in, &code));) {
    if (code == '\r' && in.Peek() == '\n') continue;
    rapidjson::UTF8<>::Encode(out, code == '\r' ? '\n' : code);
  }
  const size_t end = bytes.find_last_not_of('\0') + 1;
  if (raw.Tell() < end || (!valid && (bytes[end - 1] & 0x80) == 0)) {
    reject("line {} is not UTF-8 or UTF-16 text; save the file as UTF-8",
           std::ranges::count(out.text, '\n') + 1);
  }
  return std::move(out.text);
}

std::string on_one_line(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(
      line, [](unsigned char c) { return c < 0x20 || c == 0x7F; }, ' ');
  return line;
}

std::string excerpt(std::string_view text) {
  size_t length = std::min<size_t>(text.size(), 40);
  while (length < text.size() && (text[length] & 0xC0) == 0x80) ++length;  // A whole character.
  return '\'' + on_one_line(text.substr(0, length)) + (length < text.size() ? "...'" : "'");
}

std::optional<std::string> nearest(std::string_view typed, const std::vector<std::string>& names) {
  const std::string wanted = letters_and_digits(typed);
  std::optional<std::string> best;
  size_t best_distance = std::string::npos;
  for (const std::string& name : names) {
    const std::string plain = letters_and_digits(name);
    const size_t distance = edit_distance(plain, wanted);
    const bool close = distance <= std::max<size_t>(1, wanted.size() / 3) ||
                       (wanted.size() >= 3 && plain.starts_with(wanted)) ||
                       (plain.size() >= 4 && wanted.find(plain) != std::string::npos);
    if (close && distance < best_distance) {
      best = name;
      best_distance = distance;
    }
  }
  return best;
}

std::string suggest(std::string_view typed, const std::vector<std::string>& names) {
  const std::optional<std::string> guess = nearest(typed, names);
  std::string message = guess ? "did you mean " + *guess + "? Choose from " : "choose from ";
  for (const std::string& name : names) message += (&name == names.data() ? "" : ", ") + name;
  return message;
}

}  // namespace rollmark
