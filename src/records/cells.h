#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/json.h"

// CSV's quoting, by libcsv, and values as a spreadsheet's cells hold them.
// The readers throw InvalidArgument.
namespace rollmark {

struct CsvRow {
  enum class Fault : uint8_t { kNone, kStrayQuote, kOpenQuote };

  std::vector<std::string> cells;  ///< Without the white space outside their quotes.
  Fault fault = Fault::kNone;
  int64_t line_ends = 0;
};

/// Takes a row off the start of `text`; of a faulty one, only its first line. Throws
/// InvalidArgument past the limit on columns.
CsvRow take_csv_row(std::string_view& text, char delimiter);

/// In quotes if it needs them.
std::string csv_cell(std::string_view cell);

/// Text as a cell that no spreadsheet runs as a formula, and that `cell_text` reads back unchanged.
std::string text_cell(std::string_view text);
std::string cell_text(std::string_view cell);

/// The same for a version, which a spreadsheet takes for a number: 9,0 and 9 are read as 9.0.
std::string version_cell(std::string_view version);
std::string cell_version(std::string_view cell);

/// True for NA and the other words that programs write for an empty cell.
bool means_missing(std::string_view cell);

bool cell_boolean(std::string_view cell);

/// What a text means in each of two conventions. It may mean something in both, one or neither.
struct Readings {
  bool differ() const { return first && second && first->text() != second->text(); }
  /// Throws InvalidArgument if it has no meaning, or two.
  Json only() const;

  std::string_view text;
  const char* if_none;  ///< The complaint if it has no meaning.
  const char* if_two;   ///< The complaint if it has two.
  std::optional<Json> first;
  std::optional<Json> second;
};

/// With a decimal point, and with a decimal comma. 0,5 has only the second, and 1,234 has both.
Readings number_readings(std::string_view text);

/// With the day first, and with the month first, each in the form of `utc_now`. It takes the usual
/// spellings, and a spreadsheet's count of days. With no zone it is UTC. Empty stays empty.
Readings date_readings(std::string_view text);

}  // namespace rollmark
