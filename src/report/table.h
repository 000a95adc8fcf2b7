#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The one table, for a terminal, Markdown and HTML. The HTML is in page/table.html and row.html.
namespace rollmark::report {

enum class Align : uint8_t { kLeft, kRight };

enum class Style : uint8_t {
  kPlain,
  kStrong,
  kName,        ///< Long, and may be shortened to fit.
  kCommand,     ///< For a shell.
  kStatus,      ///< The name of a status.
  kMissing,     ///< In place of a figure: the text says why there is none.
  kUnverified,  ///< A figure of a result that breaks a rule.
};

/// Any text at all: each renderer escapes it.
struct Cell {
  Cell(std::string text, Style style = Style::kPlain, std::string note = "")
      : text(std::move(text)), style(style), note(std::move(note)) {}
  Cell(const char* text, Style style = Style::kPlain) : text(text), style(style) {}
  Cell(std::string_view text, Style style = Style::kPlain) : text(text), style(style) {}

  std::string text;
  Style style = Style::kPlain;
  std::string note;  ///< Follows the text, less prominently.
};

/// A cell with its column.
struct Field {
  std::string title;
  Cell cell;
  Align align = Align::kLeft;
};

struct Table {
  struct Column {
    std::string title;
    Align align;
  };

  /// The first row sets the columns, and every other must have the same.
  void add(std::vector<Field> row);
  /// The rows from `begin` up to `end`.
  Table slice(size_t begin, size_t end) const;

  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows;
};

/// Aligned under the titles, for a terminal. A column with no text in any row is left out.
std::string to_text(const Table& table);

/// With `padded`, the source lines up too, and so reads in a terminal. Empty if there is no row.
std::string to_markdown(const Table& table, bool padded = false);

/// For the middle of a line. Line breaks become spaces.
std::string to_markdown(const Cell& cell);

}  // namespace rollmark::report
