#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace rollmark {

/// A data file that `rollmark_embed` (cmake/Embed.cmake) built into the program.
struct EmbeddedFile {
  std::string_view name;  ///< Without its folder: "style.css".
  std::string_view content;

  std::string_view stem() const { return name.substr(0, name.rfind('.')); }
};

using EmbeddedFiles = std::span<const EmbeddedFile>;

inline std::string_view content_of(EmbeddedFiles files, std::string_view name) {
  for (const EmbeddedFile& file : files) {
    if (file.name == name) return file.content;
  }
  throw std::logic_error(std::string(name) + " is not built into this program");
}

}  // namespace rollmark
