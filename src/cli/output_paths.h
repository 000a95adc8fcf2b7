#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Each function that takes a flag throws InvalidArgument, naming it.
namespace rollmark::cli {

/// Checks that files can be made in the folder, or that it can be made itself. It leaves nothing.
void require_writable_folder(const std::filesystem::path& folder, std::string_view flag);

/// The same for one file, which may exist.
void require_writable_file(const std::filesystem::path& file, std::string_view flag);

/// Makes an empty file under a name that no other run has, even one in the same second.
std::filesystem::path claim_file(const std::filesystem::path& folder, const std::string& stem,
                                 std::string_view suffix);

/// Whether the paths lead to one file, which need not exist yet.
bool same_file(const std::filesystem::path& one, const std::filesystem::path& other);

}  // namespace rollmark::cli
