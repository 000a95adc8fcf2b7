#include "records/stream.h"

#include "records/append.h"
#include "records/json.h"
#include "records/json_file.h"
#include "support/files.h"

namespace rollmark {

RecordStream::RecordStream(std::filesystem::path path) : path_(std::move(path)) {
  const std::string text = existing_text(path_);
  std::string_view whole_lines = text;
  drop_half_written_line(whole_lines);
  prepare_to_append(path_, whole_lines);
}

void RecordStream::write(const Record& record) const { append_file(path_, to_json_line(record)); }

}  // namespace rollmark
