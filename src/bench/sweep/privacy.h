#pragma once

#include <filesystem>
#include <string>
#include <vector>

// Records get published, and a path can name a person, a host or an unreleased project.
namespace rollmark::sweep {

/// The path from the working folder, if it lies within; otherwise no more than identifies the file
/// or model: "kernel.py", "my-model/config.json".
std::string public_path(const std::string& path);

/// The text with each absolute path cut down to its last name. `known_folders` are dropped whole,
/// even where they hold spaces.
std::string without_private_paths(std::string text,
                                  std::vector<std::filesystem::path> known_folders = {});

}  // namespace rollmark::sweep
