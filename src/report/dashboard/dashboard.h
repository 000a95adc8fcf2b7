#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "report/dashboard/results.h"
#include "report/table.h"

namespace rollmark::report {

/// One workload in one environment, at its headline case. That case is chosen by its size and
/// settings, never by its speed.
struct Highlight {
  ResultSpan results;  ///< Every latest result of the workload.
  ResultSpan problem;  ///< Every provider's result for the headline case.
  /// Whose card it is: a user's kernel, `fused`, or without it the fastest challenger to `native`.
  /// Null if no result may headline.
  const Result* subject = nullptr;

  /// The subject's speed-ups across all its cases: "4.20x to 13.0x in 6 cases".
  std::string range() const;
};

/// The answer for one environment.
struct Headline {
  const Environment* environment;     ///< Of its newest result.
  std::vector<Highlight> highlights;  ///< One for each workload.
  /// Those to show: users' kernels and workloads; then ours, or without any, whatever was verified.
  std::vector<Highlight> featured;
  /// What was left out and why. Empty if nothing was.
  std::string caveat;

  /// The device's name, or failing that the environment's id; for a CPU, with its threads.
  std::string device() const;
};

std::vector<Headline> headlines_of(const Results& results);

/// The results that one row shows, by which the page filters it.
using Sources = std::vector<const Result*>;

/// Whichever of its terms and its table are not empty follow the introduction.
struct Section {
  std::string id;  ///< Letters, digits, "-" and "_".
  std::string title;
  std::string short_title;
  std::string intro;  ///< Our own words, with `code` in backticks.
  std::vector<std::pair<Cell, Cell>> terms;
  Table table;
  std::vector<Sources> sources;  ///< One for each row.
  size_t leading = 0;       ///< So many of the first rows matter most, and are never folded away.
  bool is_primary = false;  ///< Of a workload that runs by default, which gets more room.
};

struct DashboardOptions {
  std::string title = "Rollmark Benchmark Dashboard";
  /// The names of the target devices to keep a place for. Empty for all of them.
  std::vector<std::string> targets;
};

/// All that a dashboard says, in any format. It points into the records, which must outlive it.
struct Dashboard {
  /// `workloads` are in the order to show them.
  Dashboard(std::span<const Record> records, std::vector<WorkloadInfo> workloads,
            const DashboardOptions& options = {});

  std::string title;
  Results results;
  std::vector<Headline> headlines;
  Section headline;
  /// The headline table for a README: without its last column, or one that would only say `fused`.
  Table summary;
  Section matrix;
  Section history;  ///< Its table has no rows unless several commits measured a case.
  /// Reporting Rules, Status Definitions, Environment Matrix, each workload, Reproduction.
  std::vector<Section> sections;
};

/// One page that needs no other file. Its template, styles and scripts are in report/page/.
std::string to_html(const Dashboard& dashboard);

/// Cut to a length that can be read.
std::string to_markdown(const Dashboard& dashboard);

/// The summary table, and what it leaves out as unverified.
std::string to_markdown_summary(const Dashboard& dashboard);

inline constexpr std::string_view kSummaryBegin = "<!-- rollmark summary: begin -->";
inline constexpr std::string_view kSummaryEnd = "<!-- rollmark summary: end -->";

/// `document` with the summary in place of whatever lay between its two marks. Throws
/// InvalidArgument, with `name`, if they are missing.
std::string with_summary(std::string document, std::string_view name, const Dashboard& dashboard);

/// Whether the suffix, in any letter case, is .md or .html.
bool is_dashboard_path(const std::filesystem::path& path);

/// Markdown or HTML, as the suffix asks.
std::string dashboard_text(const std::filesystem::path& path, const Dashboard& dashboard);

/// Whether this is a dashboard or a comparison as some release wrote it, with nothing before or
/// after, so that replacing it loses nobody's work.
bool is_own_page(std::string_view text);

}  // namespace rollmark::report
