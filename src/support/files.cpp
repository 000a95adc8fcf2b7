#include "support/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "support/text.h"

namespace rollmark {
namespace {

namespace fs = std::filesystem;

struct Closer {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, Closer>;

[[noreturn]] void cannot(std::string_view verb, const fs::path& path, int error = errno) {
  reject("cannot {} {}: {}", verb, path.string(), std::generic_category().message(error));
}

void make_folder_of(const fs::path& path) {
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  if (error) cannot("write", path, error.value());
}

bool write_all(std::FILE* file, std::string_view content) {
  return (content.empty() || std::fwrite(content.data(), content.size(), 1, file) == 1) &&
         std::fflush(file) == 0;
}

}  // namespace

std::string read_text(const fs::path& path, int64_t max_bytes) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) cannot("read", path);
  const auto check_size = [&](uintmax_t size) {
    if (size <= static_cast<uintmax_t>(max_bytes)) return;
    reject("{} is larger than the limit of {} bytes", path.string(), max_bytes);
  };
  std::string bytes;
  std::error_code has_no_size;  // A pipe.
  if (const uintmax_t size = fs::file_size(path, has_no_size); !has_no_size) {
    check_size(size);
    bytes.reserve(size);
  }
  std::array<char, 1 << 16> block;
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    check_size(bytes.size() + count);
    bytes.append(block.data(), count);
  }
  if (std::ferror(file.get()) != 0) cannot("read", path);
  try {
    return decode_text(std::move(bytes));
  } catch (const InvalidArgument& error) {
    reject("{}: {}", path.string(), error.what());
  }
}

std::string existing_text(const fs::path& path) {
  std::error_code ignored;
  const bool readable = fs::is_regular_file(path, ignored) || fs::is_directory(path, ignored);
  return readable ? read_text(path, kMaxFileBytes) : "";  // read_text refuses a folder.
}

void replace_file(const fs::path& path, std::string_view content) {
  std::error_code ignored;
  const fs::file_status existing = fs::status(path, ignored);
  // A device or a pipe is written to, never renamed over.
  if (fs::exists(existing) && !fs::is_regular_file(existing)) return append_file(path, content);

  make_folder_of(path);
  const fs::path target = fs::exists(existing) ? fs::canonical(path) : path;  // Keeps a symlink.
  const fs::path draft = target.parent_path() / fmt::format(".rollmark-{}.tmp", getpid());
  const File file(std::fopen(draft.c_str(), "wbe"));
  if (!file) cannot("write", path);
  if (fs::exists(existing)) fs::permissions(draft, existing.permissions(), ignored);
  if (!write_all(file.get(), content) || fsync(fileno(file.get())) != 0 ||
      std::rename(draft.c_str(), target.c_str()) != 0) {
    const int error = errno;
    fs::remove(draft, ignored);
    cannot("write", path, error);
  }
}

void append_file(const fs::path& path, std::string_view content) {
  make_folder_of(path);
  const File file(std::fopen(path.c_str(), "abe"));
  if (!file) cannot("write", path);
  // Unbuffered, so that closing the file adds nothing after a failed write is undone.
  static_cast<void>(std::setvbuf(file.get(), nullptr, _IONBF, 0));
  std::error_code ignored;
  const uintmax_t size = fs::file_size(path, ignored);
  if (write_all(file.get(), content)) return;
  const int error = errno;
  if (!ignored) fs::resize_file(path, size, ignored);
  cannot("write", path, error);
}

FileLock::FileLock(const fs::path& path) {
  if (std::error_code ignored; fs::is_other(path, ignored)) return;  // A device or a pipe.
  make_folder_of(path);
  // The holder before us may have replaced the file, and then we have locked the old one.
  for (struct stat held{}, named{};; close(descriptor_)) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor_ < 0) cannot("write", path);
    while (flock(descriptor_, LOCK_EX) != 0) {
      if (errno != EINTR) return;  // This file system has no locks.
    }
    if (fstat(descriptor_, &held) != 0) return;
    if (stat(path.c_str(), &named) == 0 && held.st_ino == named.st_ino) return;
  }
}

FileLock::~FileLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace rollmark
