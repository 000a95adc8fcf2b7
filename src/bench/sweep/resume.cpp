#include "bench/sweep/resume.h"

#include <fmt/core.h>

#include <unordered_set>

#include "records/export.h"
#include "records/read.h"
#include "rollmark/error.h"

namespace rollmark::sweep {

std::vector<Record> read_finished(const std::filesystem::path& stream) {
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

void require_same_environment(const std::vector<Record>& finished, const Environment& present) {
  for (const Record& record : finished) {
    if (record.environment.id == present.id) continue;
    throw InvalidArgument(fmt::format(
        "--resume: that run's environment was {}, and this one is {}; start a new run instead",
        record.environment.id, present.id));
  }
}

std::vector<PlannedCase> unfinished(std::vector<PlannedCase> cases,
                                    const std::vector<Record>& finished) {
  std::unordered_set<std::string> planned;
  for (const PlannedCase& each : cases) planned.insert(each.job.what.key());
  std::unordered_set<std::string> done;
  for (const Record& record : finished) {
    if (!planned.contains(record.what.key())) {
      throw InvalidArgument(fmt::format(
          "--resume needs the earlier run's flags as well, and these do not select its row {}",
          record.what.describe()));
    }
    done.insert(record.what.key());
  }
  std::erase_if(cases, [&](const PlannedCase& each) { return done.contains(each.job.what.key()); });
  return cases;
}

}  // namespace rollmark::sweep
