#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace rollmark {

/// A text file as UTF-8 with "\n" line ends, however it was saved: with a byte-order mark, as
/// UTF-16, as Windows-1252, or with CRLF. Throws InvalidArgument, naming the file, if it cannot be
/// read or holds more than `max_bytes`.
std::string read_text(const std::filesystem::path& path, int64_t max_bytes);

/// The same conversion, of bytes already read.
std::string decode_text(std::string bytes);

/// Replaces the file atomically, and makes its folder if need be. Throws InvalidArgument.
void replace_file(const std::filesystem::path& path, std::string_view content);

/// Adds to the end of the file, and makes it and its folder if need be. Throws InvalidArgument.
void append_file(const std::filesystem::path& path, std::string_view content);

}  // namespace rollmark
