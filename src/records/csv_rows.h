#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rollmark {

inline constexpr size_t kMaxCsvColumns = 16384;

/// Splits text into rows of cells, by RFC 4180; a copy is a bookmark.
class CsvRows {
 public:
  CsvRows(std::string_view text, char delimiter, int64_t first_line = 1)
      : rest_(text), delimiter_(delimiter), line_(first_line), next_line_(first_line) {}

  /// The next row that is not blank; false if there is none. White space around a cell is dropped,
  /// and that inside its quotes is kept. Throws InvalidArgument.
  bool next(std::vector<std::string>& cells);

  /// Where that row starts.
  int64_t line() const { return line_; }

 private:
  void take_cell(std::string& cell);

  std::string_view rest_;
  char delimiter_;
  int64_t line_;
  int64_t next_line_;
};

/// Appends a cell, in quotes if it needs them.
void append_csv_cell(std::string& out, std::string_view cell);

}  // namespace rollmark
