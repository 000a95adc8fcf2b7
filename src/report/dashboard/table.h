#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "report/dashboard/results.h"

namespace rollmark::report {

/// Plain text. Whoever writes it out escapes it.
struct Cell {
  enum class Style : uint8_t {
    kPlain,
    kStrong,
    kName,        ///< Long, and may be shortened to fit.
    kCommand,     ///< For a shell.
    kStatus,      ///< The text is a Result::state.
    kMissing,     ///< In place of a figure: the text says why there is none.
    kUnverified,  ///< A figure of a result that breaks a rule.
  };

  std::string text;
  Style style = Style::kPlain;
  std::string note{};
};

/// The results that one row of a table shows. Never empty.
using Row = std::vector<const Result*>;

struct Column {
  std::string title;
  std::function<Cell(const Row&)> cell;
  bool numeric = false;
};

/// Cells are made on demand, so that a writer pays only for the rows that it shows.
struct Table {
  std::vector<Column> columns;
  std::vector<Row> rows;
  size_t leading = 0;  ///< So many of the first rows matter most, and are never folded away.
};

struct Term {
  Cell name;
  Cell meaning;
};

/// Whichever of its terms and its table are not empty follow the introduction.
struct Section {
  std::string id;  ///< Letters, digits, "-" and "_".
  std::string title;
  std::string short_title;
  std::string_view intro;  ///< Our own words, with `code` in backticks.
  std::vector<Term> terms{};
  Table table{};
};

}  // namespace rollmark::report
