// The commands that read records: report, check and compare.
#include <list>

#include "cli/commands.h"
#include "records/read.h"
#include "report/check.h"
#include "support/files.h"
#include "support/text.h"

namespace rollmark::cli {
namespace {

constexpr int64_t kMaxDocumentBytes = int64_t{16} << 20;

/// Refuses paths that hold no record: a gate that saw nothing has not been passed, and an empty
/// report is a mistake. The records are never freed, which would take a tenth of a command's time.
const RecordSet& load_results(const std::vector<std::string>& paths) {
  if (paths.empty()) reject("name at least one file or folder of records");
  static auto& sets = *new std::list<RecordSet>;
  const RecordSet& set = sets.emplace_back(read_records({paths.begin(), paths.end()}));
  for (const std::string& warning : set.warnings) tell("rollmark: " + warning);
  if (set.records.empty()) {
    reject("there are no records in {}{}", paths.front(),
           paths.size() > 1 ? " or the other paths" : "");
  }
  return set;
}

void check_report_name(const std::string& output, const std::vector<std::string>& inputs) {
  if (!report::is_dashboard_path(output) && !record_format_of(output)) {
    reject("--output {} must end in .md, .html, .csv, .json or .jsonl", output);
  }
  for (const std::string& input : inputs) {
    if (std::error_code missing; std::filesystem::equivalent(input, output, missing)) {
      reject("--output {} is also an input: choose another name", output);
    }
  }
}

}  // namespace

int report_command(const std::vector<std::string>& inputs, const ReportOptions& options) {
  if (options.outputs.empty() && !options.summary && options.summary_in.empty()) {
    reject("report needs --output FILE (.md, .html, .csv, .json or .jsonl) or --summary");
  }
  for (const std::string& output : options.outputs) check_report_name(output, inputs);

  const RecordSet& set = load_results(inputs);
  for (const std::string& output : options.outputs) {
    guard({output, record_format_of(output)}, set.records, options.force);
  }
  for (const std::string& gap : report::missing_shares(set.records)) tell("rollmark: " + gap);

  std::optional<report::Dashboard> made;
  const auto dashboard = [&]() -> const auto& {
    return made ? *made : made.emplace(set.records, declared_workloads(), options.dashboard);
  };
  for (const std::string& path : options.summary_in) {
    replace_file(path, report::with_summary(read_text(path, kMaxDocumentBytes), path, dashboard()));
  }
  for (const std::string& output : options.outputs) {
    const std::optional<RecordFormat> format = record_format_of(output);
    replace_file(output, format ? format_records(set.records, *format)
                                : report::dashboard_text(output, dashboard()));
    tell("Wrote " + output);
  }
  if (options.summary) print(report::to_markdown_summary(dashboard()));
  return kExitDone;
}

int check_command(const std::vector<std::string>& inputs) {
  const RecordSet& set = load_results(inputs);
  const size_t total = set.records.size();
  size_t good = 0;
  for (size_t i = 0; i < total; ++i) {
    const std::vector<report::Violation> violations = report::broken_rules(set.records[i]);
    for (const report::Violation& violation : violations) {
      print(
          fmt::format("{}: {}: {}\n", set.origins[i].describe(), violation.rule, violation.detail));
    }
    good += violations.empty() ? 1 : 0;
  }
  print(fmt::format("{} of {} {} the reporting rules.\n", good, total,
                    total == 1 ? "record meets" : "records meet"));
  return good == total ? kExitDone : kExitFailed;
}

int compare_command(const CompareOptions& options) {
  if (options.current.empty()) {
    reject("compare needs BASE and NEW, each a file or a folder of records");
  }
  if (options.output && record_format_of(*options.output)) {
    refuse("--output", "a Markdown file, which is not named as records", options.output->string());
  }
  if (options.output) guard({*options.output}, {}, options.force);

  const RecordSet& base = load_results({options.base});
  const RecordSet& current = load_results({options.current});
  const auto comparisons = report::compare(base.records, current.records, options.gate);
  const std::string markdown = report::comparison_markdown(comparisons, options.gate.threshold);
  if (options.output) replace_file(*options.output, markdown);
  print(markdown);
  return report::passes_gate(comparisons) ? kExitDone : kExitFailed;
}

}  // namespace rollmark::cli
