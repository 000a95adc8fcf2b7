#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace rollmark {

struct ModelFile {
  std::filesystem::path path;
  /// What to call the model: its id, or the last telling part of its path. Never a private path.
  std::string name;
};

/// The configuration that a file, a folder or an id in the local Hugging Face cache stands for, or
/// nothing if there is no such thing. Throws InvalidArgument for a folder that holds none.
std::optional<ModelFile> find_model_file(const std::string& path_or_id);

/// The ids in the local Hugging Face cache.
std::vector<std::string> cached_model_ids();

}  // namespace rollmark
