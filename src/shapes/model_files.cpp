#include "shapes/model_files.h"

#include <algorithm>
#include <utility>

#include "base/variable.h"
#include "support/files.h"
#include "support/text.h"

namespace rollmark {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kCachePrefix = "models--";
constexpr int64_t kMaxRefBytes = 1024;

bool is_there(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error) || error == std::errc::permission_denied;  // Reading says why.
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code no_folder;
  std::vector<fs::path> entries(fs::directory_iterator(folder, no_folder), {});
  std::ranges::sort(entries);
  return entries;
}

// A shell leaves "~" alone in --model=~/x, and after a comma.
fs::path expand_home(const std::string& path) {
  return path.starts_with("~/") ? variable("HOME") + path.substr(1) : path;
}

// In the order that huggingface_hub looks.
fs::path cache_folder() {
  constexpr std::pair<const char*, const char*> kPlaces[] = {
      {"HF_HUB_CACHE", ""},
      {"HUGGINGFACE_HUB_CACHE", ""},
      {"HF_HOME", "/hub"},
      {"XDG_CACHE_HOME", "/huggingface/hub"}};
  for (const auto& [name, below] : kPlaces) {
    if (const std::string root = variable(name); !root.empty()) return expand_home(root + below);
  }
  return expand_home("~/.cache/huggingface/hub");
}

// "models--org--name" holds the model "org/name".
std::optional<std::string> cached_id(const fs::path& folder) {
  std::string id = folder.filename().string();
  if (!id.starts_with(kCachePrefix)) return std::nullopt;
  id.erase(0, kCachePrefix.size());
  if (const size_t split = id.find("--"); split != std::string::npos) id.replace(split, 2, "/");
  return id;
}

fs::path snapshot_of(const fs::path& cached_model) {
  const fs::path snapshots = cached_model / "snapshots";
  if (const fs::path ref = cached_model / "refs" / "main"; is_there(ref)) {
    const std::string revision = read_text(ref, kMaxRefBytes);
    return snapshots / revision.substr(0, revision.find('\n'));
  }
  const std::vector<fs::path> revisions = entries_of(snapshots);
  if (revisions.size() > 1) {
    reject("{} holds {} revisions, none marked main: give one's path", snapshots.string(),
           revisions.size());
  }
  return revisions.empty() ? snapshots : revisions.front();
}

fs::path config_in(const fs::path& folder) {
  const fs::path inside = is_there(folder / "snapshots") ? snapshot_of(folder) : folder;
  for (const char* name :
       {"config.json", "params.json", "original/params.json", "adapter_config.json"}) {
    if (is_there(inside / name)) return inside / name;
  }
  reject("{} holds no config.json or params.json", inside.string());
}

std::string name_of(const fs::path& file) {
  // Links are not followed: the cache's files point at blobs named by hash.
  const fs::path path = fs::absolute(file).lexically_normal();
  for (const fs::path& part : path) {
    if (std::optional<std::string> id = cached_id(part)) return *id;
  }
  if (path.stem() != "config" && path.stem() != "params") return path.stem().string();
  fs::path folder = path.parent_path();
  if (folder.filename() == "original") folder = folder.parent_path();
  // A home folder bears its user's name.
  std::error_code no_home;
  const bool tells = folder.has_filename() && !fs::equivalent(folder, variable("HOME"), no_home) &&
                     folder.parent_path() != "/home";
  return (tells ? folder.filename() : path.stem()).string();
}

std::optional<fs::path> locate(const std::string& path_or_id) {
  if (fs::path path = expand_home(path_or_id); is_there(path)) return path;
  for (const fs::path& folder : entries_of(cache_folder())) {
    if (cached_id(folder) == path_or_id) return folder;
  }
  return std::nullopt;
}

}  // namespace

std::optional<ModelFile> find_model_file(const std::string& path_or_id) {
  const std::optional<fs::path> found = locate(path_or_id);
  if (!found) return std::nullopt;
  std::error_code unreadable;
  const fs::path file = fs::is_directory(*found, unreadable) ? config_in(*found) : *found;
  return ModelFile{file, name_of(file)};
}

std::vector<std::string> cached_model_ids() {
  std::vector<std::string> ids;
  for (const fs::path& folder : entries_of(cache_folder())) {
    if (std::optional<std::string> id = cached_id(folder)) ids.push_back(std::move(*id));
  }
  return ids;
}

}  // namespace rollmark
