#include "cli/output_paths.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "rollmark/error.h"

namespace rollmark::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(std::string_view flag, const fs::path& path, std::string_view why) {
  throw InvalidArgument(
      fmt::format("{} takes a writable path, and {} is not one: {}", flag, path.string(), why));
}

/// Tries it, in the nearest folder that exists: permissions do not tell of a read-only disk.
void require_creatable(fs::path folder, const fs::path& wanted, std::string_view flag) {
  std::error_code error;
  while (fs::symlink_status(folder, error).type() == fs::file_type::not_found) {
    folder = folder.parent_path();
  }
  std::string probe = folder / ".rollmark-XXXXXX";
  const int fd = mkstemp(probe.data());
  if (fd < 0) cannot_write(flag, wanted, std::strerror(errno));
  close(fd);
  unlink(probe.c_str());
}

}  // namespace

void require_writable_folder(const fs::path& folder, std::string_view flag) {
  require_creatable(fs::absolute(folder), folder, flag);
}

void require_writable_file(const fs::path& file, std::string_view flag) {
  std::error_code error;
  const fs::file_status status = fs::status(file, error);
  if (!status_known(status)) cannot_write(flag, file, error.message());
  if (!file.has_filename() || is_directory(status)) cannot_write(flag, file, "it is a folder");
  if (exists(status)) {
    if (!is_regular_file(status)) cannot_write(flag, file, "it is not a regular file");
    if (access(file.c_str(), W_OK) != 0) cannot_write(flag, file, std::strerror(errno));
  }
  require_creatable(fs::absolute(file).parent_path(), file, flag);
}

fs::path claim_file(const fs::path& folder, const std::string& stem, std::string_view suffix) {
  std::error_code error;
  fs::create_directories(folder, error);
  for (int attempt = 1;; ++attempt) {
    const std::string name = attempt == 1 ? stem : fmt::format("{}_{}", stem, attempt);
    fs::path path = folder / (name + std::string(suffix));
    const int fd = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0) {
      close(fd);
      return path;
    }
    if (errno != EEXIST) cannot_write("--output-dir", folder, std::strerror(errno));
  }
}

bool same_file(const fs::path& one, const fs::path& other) {
  return fs::weakly_canonical(fs::absolute(one)) == fs::weakly_canonical(fs::absolute(other));
}

}  // namespace rollmark::cli
