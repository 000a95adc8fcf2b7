#include "bench/sweep/resume.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "records/export.h"
#include "records/read.h"
#include "rollmark/error.h"

namespace rollmark::sweep {

std::vector<Record> read_earlier(const std::filesystem::path& stream) {
  std::error_code error;
  if (record_format_of(stream) != RecordFormat::kJsonl || !is_regular_file(stream, error)) {
    throw InvalidArgument(fmt::format(
        "--resume takes the .jsonl file of an earlier run, and {} is not one", stream.string()));
  }
  try {
    return read_records({stream}).records;
  } catch (const InvalidArgument& fault) {
    throw InvalidArgument(fmt::format("--resume: {}", fault.what()));
  }
}

std::optional<std::filesystem::path> stream_of_share(const std::filesystem::path& given,
                                                     const std::string& sweep, int rank) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path folder = is_regular_file(given, error) ? given.parent_path() / "." : given;
  bool has_sweep = false;
  std::optional<std::pair<std::string, fs::path>> latest;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, error)) {
    if (record_format_of(file) != RecordFormat::kJsonl || !file.is_regular_file(error)) continue;
    const std::vector<Record> rows = read_earlier(file);
    if (rows.empty() || !rows.back().share || rows.back().share->sweep != sweep) continue;
    has_sweep = true;
    const std::pair dated(rows.back().environment.date, file.path().lexically_normal());
    if (rows.back().share->rank == rank && latest < dated) latest = dated;
  }
  if (!has_sweep) {
    throw InvalidArgument(
        fmt::format("--resume takes the folder of a sweep with these flags and as many ranks, and "
                    "{} is not one",
                    given.string()));
  }
  return latest ? std::optional(latest->second) : std::nullopt;
}

std::vector<Record> take_finished(std::vector<PlannedCase>& cases, std::vector<Record> earlier,
                                  const Environment& present) {
  if (earlier.empty()) return {};
  std::unordered_set<std::string> left;
  for (const PlannedCase& planned : cases) left.insert(planned.job.what.key());
  if (earlier.back().environment.id != present.id) {
    throw InvalidArgument(fmt::format(
        "--resume: that run's environment was {}, and this one is {}; start a new run instead",
        earlier.back().environment.id, present.id));
  }
  if (!left.contains(earlier.back().what.key())) {
    throw InvalidArgument(fmt::format(
        "--resume needs the earlier run's flags as well, and these do not select its row {}",
        earlier.back().what.describe()));
  }
  // A file may hold several runs, and a case's latest row counts.
  std::vector<Record> finished;
  for (auto row = earlier.rbegin(); row != earlier.rend(); ++row) {
    if (row->environment.id == present.id && left.erase(row->what.key()) > 0) {
      finished.push_back(std::move(*row));
    }
  }
  std::ranges::reverse(finished);
  std::erase_if(cases, [&](const auto& planned) { return !left.contains(planned.job.what.key()); });
  return finished;
}

}  // namespace rollmark::sweep
