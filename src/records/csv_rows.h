#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// CSV's quoting, by libcsv.
namespace rollmark {

struct CsvRow {
  enum class Fault : uint8_t { kNone, kStrayQuote, kOpenQuote };

  std::vector<std::string> cells;  ///< Without the white space outside their quotes.
  Fault fault = Fault::kNone;
};

/// Takes a row off the start of `text`; of a faulty one, only its first line. Throws
/// InvalidArgument past the limit on columns.
CsvRow take_csv_row(std::string_view& text, char delimiter);

/// In quotes if it needs them.
std::string csv_cell(std::string_view cell);

}  // namespace rollmark
