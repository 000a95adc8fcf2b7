#include "records/csv_rows.h"

#include <csv.h>
#include <fmt/core.h>

#include <memory>

#include "rollmark/error.h"
#include "support/text.h"

namespace rollmark {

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
    if (progress.row.cells.size() > kMaxColumns) {
      throw InvalidArgument(fmt::format("more cells than the limit of {}", kMaxColumns));
    }
  }
  if (!valid || csv_fini(&parser, on_cell, on_end, &progress) != 0) {
    const size_t line_end = std::min(text.find('\n'), text.size());
    progress.row.fault = at < line_end ? CsvRow::Fault::kStrayQuote : CsvRow::Fault::kOpenQuote;
    at = std::min(line_end + 1, text.size());
  }
  text.remove_prefix(at);
  return std::move(progress.row);
}

std::string csv_cell(std::string_view cell) {
  if (cell.find_first_of("\",;\t\n") == std::string::npos && trim(cell) == cell)
    return std::string(cell);
  std::string quoted(2 * cell.size() + 2, '\0');
  quoted.resize(csv_write(quoted.data(), quoted.size(), cell.data(), cell.size()));
  return quoted;
}

}  // namespace rollmark
