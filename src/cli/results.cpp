#include "cli/results.h"

#include <fmt/core.h>

#include "rollmark/error.h"

namespace rollmark::cli {

RecordSet load_results(const std::vector<std::string>& paths) {
  if (paths.empty()) throw InvalidArgument("name at least one file or folder of records");
  RecordSet set = read_records({paths.begin(), paths.end()});
  for (const std::string& warning : set.warnings) fmt::print(stderr, "rollmark: {}\n", warning);
  if (set.records.empty()) {
    throw InvalidArgument(fmt::format("there are no records in {}{}", paths.front(),
                                      paths.size() > 1 ? " or the other paths" : ""));
  }
  return set;
}

}  // namespace rollmark::cli
