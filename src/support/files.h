#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace rollmark {

inline constexpr int64_t kMaxFileBytes = int64_t{1} << 30;

/// A text file, through `decode_text`. Throws InvalidArgument, naming the file, if it cannot be
/// read or holds more than `max_bytes`.
std::string read_text(const std::filesystem::path& path, int64_t max_bytes);

/// The same, but empty if there is no such file yet, or if it is a device or a pipe.
std::string existing_text(const std::filesystem::path& path);

/// Replaces the file atomically, and makes its folder if need be. Throws InvalidArgument.
void replace_file(const std::filesystem::path& path, std::string_view content);

/// Adds all of `content` to the file or, if the disk fills, none of it. Makes the file and its
/// folder if need be. Throws InvalidArgument.
void append_file(const std::filesystem::path& path, std::string_view content);

/// Makes processes that change one file take turns. Creates the file. Throws InvalidArgument.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  int descriptor_ = -1;
};

}  // namespace rollmark
