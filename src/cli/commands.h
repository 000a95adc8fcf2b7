#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/outputs.h"
#include "cli/request.h"
#include "report/compare.h"

// Each command, with the options that main.cpp binds its flags to. It returns the exit status.
namespace rollmark::cli {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailed = 1;      ///< A row failed, or a gate did.
inline constexpr int kExitBadInput = 2;    ///< For InvalidArgument.
inline constexpr int kExitUnfinished = 3;  ///< For any other exception: a full disk, no memory.

struct RunOptions {
  OutputOptions outputs;
  bool strict = false;
  bool no_summary = false;
};

struct ReportOptions {
  std::vector<std::string> outputs;
  std::vector<std::string> summary_in;
  report::DashboardOptions dashboard;
  bool summary = false;
  bool force = false;
};

struct CompareOptions {
  std::string base;
  std::string current;
  report::CompareOptions gate;
  std::optional<std::filesystem::path> output;
  bool force = false;
};

int run_command(const sweep::Request& request, const RunOptions& options);
int plan_command(const sweep::Request& request, bool as_json);
int devices_command(std::optional<Device> device);
int models_command(const std::optional<std::string>& model, bool as_json);
int report_command(const std::vector<std::string>& inputs, const ReportOptions& options);
int check_command(const std::vector<std::string>& inputs);
int compare_command(const CompareOptions& options);

// What the commands print with.

/// To standard output. Throws if that fails, unless the reader has merely gone, as `head` does.
void print(std::string_view text);

/// One line on stderr.
void tell(const std::string& sentence);

struct CaseRow {
  Case what;
  std::vector<report::Field> fields;
};

/// A table for each workload and model, of its cases followed by their fields. What all the cases
/// of a table share is said once, in its title.
std::string case_tables(const std::vector<CaseRow>& rows);

}  // namespace rollmark::cli
