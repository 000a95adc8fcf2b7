#include "records/cells.h"

#include <csv.h>

#include <cmath>
#include <memory>

namespace rollmark {
namespace {

bool is_one_of(std::string_view cell, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, lower_case(cell)) != words.end();
}

/// An apostrophe needs one too, or reading could not tell it from a guard.
bool needs_guard(std::string_view text) {
  text = trim(text);
  return !text.empty() && std::string_view("=+-@'").find(text[0]) != std::string::npos;
}

std::string escaped_cell(std::string_view text) { return "'" + Json(text).dump(); }

/// Whether `mark` stands only between groups of three digits: 1,234,567.
bool is_grouped(std::string_view digits, char mark) {
  if (digits.starts_with('-')) digits.remove_prefix(1);
  if (digits.size() < 5 || digits.size() % 4 == 0 || digits[0] == '0') return false;
  for (size_t i = 0; i < digits.size(); ++i) {
    if ((digits.size() - i) % 4 == 0 ? digits[i] != mark : !is_digit(digits[i])) return false;
  }
  return true;
}

/// From ASCII text, which may have points, commas or spaces between groups of digits.
std::optional<double> number_with(char decimal_mark, std::string text) {
  const size_t fraction = std::min(text.find(decimal_mark), text.size());
  const std::string_view whole(text.data(), fraction);
  const size_t gap = whole.find_first_of(",. ");
  if (gap != std::string::npos && !is_grouped(whole, whole[gap])) return std::nullopt;
  if (fraction < text.size()) text[fraction] = '.';
  if (gap != std::string::npos) {
    const auto end = text.begin() + fraction;
    text.erase(std::remove(text.begin(), end, char{text[gap]}), end);
  }
  return parse_whole<double>(text);
}

}  // namespace

CsvRow take_csv_row(std::string_view& text, char delimiter) {
  constexpr size_t kMaxColumns = 16384;
  constexpr size_t kBlock = 4096;
  struct Progress {
    CsvRow row;
    bool ended = false;
  } progress;
  const auto on_cell = [](void* cell, size_t size, void* state) {
    static_cast<Progress*>(state)->row.cells.emplace_back(
        std::string_view(static_cast<char*>(cell), size));
  };
  const auto on_end = [](int /*terminator*/, void* state) {
    static_cast<Progress*>(state)->ended = true;
  };
  progress.row.cells.reserve(128);
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
  csv_set_delim(&parser, delimiter);
  csv_set_blk_size(&parser, kBlock);

  size_t at = 0;
  bool valid = true;
  while (valid && !progress.ended && at < text.size()) {
    const std::string_view block = text.substr(at, kBlock);
    const size_t size = std::min(block.find('\n'), block.size() - 1) + 1;
    const size_t parsed = csv_parse(&parser, block.data(), size, on_cell, on_end, &progress);
    if (csv_error(&parser) == CSV_ENOMEM) throw std::bad_alloc();
    valid = parsed == size;
    at += parsed;
    if (block[size - 1] == '\n') ++progress.row.line_ends;
    if (progress.row.cells.size() > kMaxColumns)
      reject("more cells than the limit of {}", kMaxColumns);
  }
  if (!valid || csv_fini(&parser, on_cell, on_end, &progress) != 0) {
    const size_t line_end = std::min(text.find('\n'), text.size());
    progress.row.fault = at < line_end ? CsvRow::Fault::kStrayQuote : CsvRow::Fault::kOpenQuote;
    at = std::min(line_end + 1, text.size());
    progress.row.line_ends = 1;
  }
  text.remove_prefix(at);
  return std::move(progress.row);
}

std::string csv_cell(std::string_view cell) {
  const auto is_special = [](char c) {
    return c == '"' || c == ',' || c == ';' || c == '\t' || c == '\n';
  };
  if (std::ranges::none_of(cell, is_special) && trim(cell) == cell) return std::string(cell);
  std::string quoted(2 * cell.size() + 2, '\0');
  quoted.resize(csv_write(quoted.data(), quoted.size(), cell.data(), cell.size()));
  return quoted;
}

std::string text_cell(std::string_view text) {
  // Saving or reading the file would change these characters, so they go in JSON's escapes.
  const auto is_fragile = [](unsigned char c) { return c < 0x20 && c != '\n'; };
  if (std::ranges::any_of(text, is_fragile)) return escaped_cell(text);
  return (needs_guard(text) ? "'" : "") + std::string(text);
}

std::string cell_text(std::string_view cell) {
  if (!cell.starts_with('\'')) return std::string(cell);
  if (cell.starts_with("'\"") && cell.ends_with('"')) return parse_json(cell.substr(1)).text();
  return std::string(cell.substr(needs_guard(cell.substr(1)) ? 1 : 0));
}

std::string version_cell(std::string_view version) {
  const std::string cell = text_cell(version);
  return cell_version(cell) == cell_text(cell) ? cell : escaped_cell(version);
}

std::string cell_version(std::string_view cell) {
  const std::string dotted = replace_all(cell, ",", ".");
  const std::optional<double> number = parse_whole<double>(dotted);
  if (!number) return cell_text(cell);
  // No other zero is added or dropped: the driver 6.10 is not 6.1.
  const bool small_and_whole = *number >= 1 && *number < 20 && *number == std::floor(*number);
  return small_and_whole ? fmt::format("{:.1f}", *number) : dotted;
}

bool means_missing(std::string_view cell) {
  return cell.size() <= 5 && is_one_of(cell, {"na", "n/a", "#n/a", "<na>", "nan", "#num!", "null",
                                              "none", "-", "\u2013"});
}

bool cell_boolean(std::string_view cell) {
  // A spreadsheet saves these in its own language.
  if (is_one_of(cell, {"true", "1", "yes", "wahr", "vrai", "verdadero", "vero"})) return true;
  if (is_one_of(cell, {"false", "0", "no", "falsch", "faux", "falso"})) return false;
  reject("{} is not true or false", excerpt(cell));
}

Json Readings::only() const {
  if (differ() || (!first && !second)) reject("{} {}", excerpt(text), first ? if_two : if_none);
  return first ? *first : *second;
}

Readings number_readings(std::string_view text) {
  std::string plain(text.substr(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0));
  std::ranges::replace(plain, '\'', ' ');
  if (!is_ascii(plain)) {
    plain = replace_all(replace_all(plain, "\u2212", "-"), "\u221E", "inf");
    for (const char* gap : {"\u00A0", "\u202F", "\u2009", "\u2019"})
      plain = replace_all(plain, gap, " ");
  }
  const auto reading = [&](char decimal_mark) -> std::optional<Json> {
    if (const std::optional<int64_t> exact = parse_whole<int64_t>(plain)) return Json(*exact);
    const std::optional<double> value = number_with(decimal_mark, plain);
    return value ? std::optional(Json(*value)) : std::nullopt;
  };
  return {text, "is not a number",
          "could have a decimal mark or a thousands separator; save the file without thousands "
          "separators, with one decimal mark",
          reading('.'), reading(',')};
}

}  // namespace rollmark
