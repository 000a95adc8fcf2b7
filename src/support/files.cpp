#include "support/files.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "rollmark/error.h"
#include "support/unicode.h"

namespace rollmark {
namespace {

namespace fs = std::filesystem;

struct Closer {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, Closer>;

[[noreturn]] void cannot(std::string_view verb, const fs::path& path, int error = errno) {
  throw InvalidArgument(
      fmt::format("cannot {} {}: {}", verb, path.string(), std::generic_category().message(error)));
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

void unify_line_ends(std::string& text) {
  size_t kept = text.find('\r');
  if (kept == std::string::npos) return;
  for (size_t i = kept; i < text.size(); ++i) {
    const bool is_return = text[i] == '\r';
    if (!is_return || text[i + 1] != '\n') text[kept++] = is_return ? '\n' : text[i];
  }
  text.resize(kept);
}

}  // namespace

std::string read_text(const fs::path& path, int64_t max_bytes) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) cannot("read", path);
  const auto check_size = [&](uintmax_t size) {
    if (size <= static_cast<uintmax_t>(max_bytes)) return;
    throw InvalidArgument(
        fmt::format("{} is larger than the limit of {} bytes", path.string(), max_bytes));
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
  return decode_text(std::move(bytes));
}

std::string decode_text(std::string bytes) {
  std::string text = to_utf8(std::move(bytes));
  unify_line_ends(text);
  return text;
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
  // Unbuffered, the content goes out in one write, which another appender cannot split.
  static_cast<void>(std::setvbuf(file.get(), nullptr, _IONBF, 0));
  if (!write_all(file.get(), content)) cannot("write", path);
}

}  // namespace rollmark
