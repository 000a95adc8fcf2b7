#include "records/append.h"

#include <fstream>

#include "records/read.h"
#include "support/files.h"

namespace rollmark {

namespace fs = std::filesystem;

std::string existing_text(const fs::path& path) {
  std::error_code ignored;
  const bool readable = fs::is_regular_file(path, ignored) || fs::is_directory(path, ignored);
  return readable ? read_text(path, kMaxFileBytes) : "";  // Which refuses a folder.
}

void prepare_to_append(const fs::path& path, std::string_view lines) {
  std::string wanted(lines);
  if (!wanted.empty() && !wanted.ends_with('\n')) wanted += '\n';
  if (std::error_code ignored; fs::is_regular_file(path, ignored)) {
    // Left alone if it is in order, for the sake of another run that is adding to it.
    std::string bytes(wanted.size() + 1, '\0');
    std::ifstream file(path, std::ios::binary);
    bytes.resize(static_cast<size_t>(file.read(bytes.data(), std::ssize(bytes)).gcount()));
    if (bytes != wanted) replace_file(path, wanted);
  }
  append_file(path, "");
}

}  // namespace rollmark
