#include "bench/sweep/privacy.h"

#include <algorithm>
#include <cstdlib>

namespace rollmark::sweep {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDelimiters = " \t\r\n\"'`()[]<>,;:=";

bool starts_word(std::string_view text, size_t at) {
  return at == 0 || kDelimiters.find(text[at - 1]) != std::string_view::npos;
}

/// Leaves "/..." in the folder's place, so that what follows is still seen as a path.
void hide_folder(std::string& text, const std::string& folder) {
  for (size_t at = text.find(folder); at != std::string::npos; at = text.find(folder, at + 1)) {
    const size_t end = at + folder.size();
    const bool whole = end == text.size() || text[end] == '/' || starts_word(text, end + 1);
    if (starts_word(text, at) && whole) text.replace(at, folder.size(), "/...");
  }
}

bool is_private(std::string_view path) {
  const bool of_a_url = path.starts_with("//");
  return !of_a_url && path.size() > 1 && !path.starts_with("/dev/");
}

}  // namespace

std::string public_path(const std::string& path) {
  std::error_code error;
  if (!fs::exists(path, error)) return path;  // A model id.
  fs::path full = fs::absolute(path).lexically_normal();
  if (!full.has_filename()) full = full.parent_path();
  fs::path shown = full.lexically_relative(fs::current_path());
  // From the root, every path lies within.
  if (shown.empty() || *shown.begin() == ".." || !fs::current_path().has_relative_path()) {
    shown = full.filename();
    // A model in such a file is named after its folder.
    if (shown == "config.json" || shown == "params.json") {
      shown = full.parent_path().filename() / shown;
    }
  }
  // Without the dot it could be taken for a flag, or for a built-in model.
  const bool needs_dot =
      shown.string().starts_with('-') || (fs::is_directory(full) && shown != ".");
  return (needs_dot ? "./" : "") + shown.string();
}

std::string without_private_paths(std::string text, std::vector<fs::path> known_folders) {
  known_folders.push_back(fs::current_path());
  if (const char* home = std::getenv("HOME")) known_folders.emplace_back(home);
  std::ranges::sort(known_folders, std::greater{});  // A folder before its parents.
  for (const fs::path& folder : known_folders) {
    if (folder.is_absolute() && folder.has_relative_path()) hide_folder(text, folder.string());
  }
  for (size_t at = text.find('/'); at != std::string::npos; at = text.find('/', at + 1)) {
    if (!starts_word(text, at)) continue;
    const std::string path = text.substr(at, text.find_first_of(kDelimiters, at) - at);
    if (is_private(path)) text.erase(at, path.rfind('/') + 1);
  }
  return text;
}

}  // namespace rollmark::sweep
