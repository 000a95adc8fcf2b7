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

enum class DecimalMark : uint8_t { kUnknown, kPoint, kComma };

/// The mark that this number can only have: 0,5 has a comma, and 1,234 could have either.
DecimalMark mark_shown_by(std::string_view cell);

/// `mark` is that of the file. A number that could be read in two ways is refused.
Json cell_number(std::string_view cell, DecimalMark mark);

}  // namespace rollmark
