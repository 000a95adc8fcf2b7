#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Adding lines to a result file that may have been cut short, or saved by another program.
namespace rollmark {

/// Empty if there is no such file yet, or if it is a device or a pipe.
std::string existing_text(const std::filesystem::path& path);

/// Leaves the file as `lines`, a start of its text, in UTF-8 and with one "\n" after the last line.
void prepare_to_append(const std::filesystem::path& path, std::string_view lines);

}  // namespace rollmark
