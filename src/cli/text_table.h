#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace rollmark::cli {

struct Column {
  enum class Align : uint8_t { kLeft, kRight };

  std::string heading;
  Align align = Align::kLeft;
};

using Row = std::vector<std::string>;

/// Lines of aligned cells under their headings. A column with no text in any row is left out.
std::string text_table(const std::vector<Column>& columns, const std::vector<Row>& rows);

}  // namespace rollmark::cli
