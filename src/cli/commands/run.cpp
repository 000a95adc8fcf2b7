#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <set>

#include "base/variable.h"
#include "bench/sweep/reproduce.h"
#include "cli/commands.h"
#include "report/check.h"
#include "report/format.h"
#include "report/ratios.h"
#include "support/text.h"

namespace rollmark::cli {
namespace {

using report::format_figure;

/// Tells on stderr how far a sweep is: a bar on a terminal, a line for each case otherwise.
class Progress : public sweep::Observer {
 public:
  /// `plain` asks for lines even on a terminal.
  explicit Progress(bool plain)
      : as_bar_(!plain && isatty(STDERR_FILENO) != 0 && variable("TERM") != "dumb") {}

  void note(const std::string& sentence) override {
    clear();
    tell(sentence);
  }

  void begin(const Case& what, size_t done, size_t total) override {
    if (!as_bar_) return;
    constexpr size_t kCells = 20;
    const auto seconds = (std::chrono::steady_clock::now() - start_) / std::chrono::seconds(1);
    const std::string line =
        fmt::format("[{:-<{}}] {}/{} {}:{:02} {}", std::string(kCells * done / total, '#'), kCells,
                    done, total, seconds / 60, seconds % 60, on_one_line(what.describe()));
    winsize size{};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    clear();
    std::cerr << line.substr(0, (size.ws_col > 0 ? size.ws_col : 80) - 1);  // It must not wrap.
  }

  void end(const Record& record, size_t done, size_t total) override {
    warn_of_unknown_code(record);
    const bool passed = record.status == Status::kPass;
    const bool has_news = !passed && told_.insert(record.limitation).second;
    if (as_bar_ && !has_news) return;
    note(fmt::format("[{}/{}] {}: {}{}{}", done, total, record.what.describe(),
                     to_string(record.status),
                     passed ? ", " + format_figure(record.latency_ms) + " ms" : "",
                     has_news ? ". " + record.limitation : ""));
  }

  void clear() const {
    if (as_bar_) std::cerr << "\r\x1b[K";
  }

 private:
  /// Otherwise the user would learn it from the report, after the whole sweep.
  void warn_of_unknown_code(const Record& record) {
    if (record.smoke) return;
    for (const auto& [rule, detail] : report::broken_rules(record)) {
      if (!rule.ends_with("-commit") || !told_.insert(detail).second) continue;
      note(fmt::format("Reports will mark rows as unverified: {}.", detail));
    }
  }

  bool as_bar_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::set<std::string> told_;  ///< What many rows share is printed once.
};

/// The closing tables, with each distinct limitation once, as a numbered note.
std::string summary_of(const std::vector<Record>& records) {
  constexpr auto kRight = report::Align::kRight;
  std::map<Case, Record> by_case;
  for (const Record& record : records) by_case[record.what] = record;
  std::vector<std::string> notes;
  std::vector<CaseRow> rows;
  for (const Record& record : records) {
    Case native = record.what;
    native.provider = report::kNative;
    const std::optional<double> speedup =
        report::speedup_over(by_case[sweep::without_others_settings(native)], record);
    std::string status(to_string(record.status));
    if (!record.limitation.empty()) {
      const size_t index = std::ranges::find(notes, record.limitation) - notes.begin();
      if (index == notes.size()) notes.push_back(record.limitation);
      status += fmt::format(" [{}]", index + 1);
    }
    rows.push_back({record.what,
                    {{"Backend", record.backend},
                     {"Latency (ms)", format_figure(record.latency_ms), kRight},
                     {"Tokens/s", format_figure(record.tokens_per_sec), kRight},
                     {"Peak (GiB)", format_figure(record.peak_vram_gb), kRight},
                     {"vs native", report::format_speedup(speedup), kRight},
                     {"Of floor", report::format_share(report::floor_share(record)), kRight},
                     {"Status", status}}});
  }
  std::string text = '\n' + case_tables(rows);
  for (size_t index = 0; index < notes.size(); ++index) {
    text += fmt::format("[{}] {}\n", index + 1, on_one_line(notes[index]));
  }
  return notes.empty() ? text : text + '\n';
}

/// "24 rows: 22 pass, 2 oom".
std::string tally_of(const std::vector<Record>& records) {
  std::string counts;
  for (const Status status : {Status::kPass, Status::kBlocked, Status::kOom, Status::kFail}) {
    const auto count = std::ranges::count(records, status, &Record::status);
    if (count > 0) report::add_part(counts, fmt::format("{} {}", count, to_string(status)));
  }
  return report::join_parts({report::format_count(std::ssize(records), "row"), counts}, ": ");
}

int run(const sweep::Request& request, const RunOptions& options) {
  RunOutputs outputs(options.outputs, request);
  Progress progress(request.verbose || request.placement.is_shared());  // Ranks share a terminal.
  sweep::Sweep sweep(request, progress);
  if (sweep.is_empty()) return kExitDone;
  sweep.open(outputs.open(sweep.environment()));

  sweep::Result result;
  std::string written;
  try {
    result = sweep.measure();
    progress.clear();
    written = outputs.write(result);
  } catch (const InvalidArgument& fault) {
    throw std::runtime_error(fault.what());  // A full disk, say: too late to be bad input.
  }
  const std::vector<Record>& records = result.records;
  print(fmt::format("{}{}, in {}\n{}", options.no_summary ? "" : summary_of(records),
                    tally_of(records), result.stream.string(), written));

  const bool failed = std::ranges::count(records, Status::kFail, &Record::status) > 0;
  if (failed && !request.verbose) {
    tell("With --verbose, a provider that fails shows what it printed, and its traceback.");
  }
  if (result.interrupt) {
    tell("Interrupted. To do the rest, run the same command with --resume " +
         sweep::shell_word(result.stream.string()));
    return result.interrupt->exit_status();
  }
  const auto passed = std::ranges::count(records, Status::kPass, &Record::status);
  return failed || (options.strict && passed < std::ssize(records)) ? kExitFailed : kExitDone;
}

}  // namespace

int run_command(const sweep::Request& request, const RunOptions& options) {
  const sweep::LocalRanks local_ranks(request.placement);
  try {
    const int status = run(request, options);
    if (status == kExitFailed) local_ranks.wait();
    return status;
  } catch (const sweep::Interrupted& interrupt) {
    tell("Interrupted before anything was measured.");
    return interrupt.exit_status();
  }
}

}  // namespace rollmark::cli
