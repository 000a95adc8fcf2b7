#include "report/check.h"

#include <fmt/core.h>

#include "cli/command.h"
#include "cli/results.h"

namespace rollmark::cli {
namespace {

int run_check(const Arguments& arguments) {
  const RecordSet set = load_results(arguments.values("FILES"));
  const size_t total = set.records.size();
  size_t unpublishable = 0;
  for (size_t i = 0; i < total; ++i) {
    const std::vector<report::Violation> violations = report::broken_rules(set.records[i]);
    for (const report::Violation& violation : violations) {
      fmt::print("{}: {}: {}\n", set.origins[i].describe(), violation.rule, violation.detail);
    }
    unpublishable += violations.empty() ? 0 : 1;
  }
  fmt::print("{} of {} {} the reporting rules.\n", total - unpublishable, total,
             total == 1 ? "record meets" : "records meet");
  return unpublishable == 0 ? kExitDone : kExitFailed;
}

}  // namespace

Command check_command() {
  return {"check",
          "Say whether results meet the reporting rules",
          {{"FILES", Option::Takes::kMany,
            "Files of records (.jsonl, .json, .csv), or folders of them", "PATH"}},
          run_check};
}

}  // namespace rollmark::cli
