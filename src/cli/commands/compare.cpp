#include "report/compare.h"

#include <fmt/core.h>

#include "cli/command.h"
#include "cli/results.h"
#include "records/export.h"
#include "rollmark/error.h"
#include "support/files.h"
#include "support/text.h"

namespace rollmark::cli {
namespace {

double parse_threshold(std::string_view text) {
  const bool has_sign = text.ends_with('%');
  const double percent =
      parse_whole<double>(trim(text.substr(0, text.size() - (has_sign ? 1 : 0)))).value_or(0);
  if (!(percent > 0 && percent <= 1000)) {
    throw InvalidArgument(
        "--threshold takes a percentage above 0 and up to 1000, such as 5%, not " + excerpt(text));
  }
  if (!has_sign && percent < 1) {
    throw InvalidArgument(fmt::format(
        "--threshold {0} could mean {0}% or {1:g}%; write one of those", percent, 100 * percent));
  }
  return percent / 100;
}

int run_compare(const Arguments& arguments) {
  if (!arguments.has("BASE") || !arguments.has("NEW")) {
    throw InvalidArgument("compare needs BASE and NEW, each a file or a folder of records");
  }
  report::CompareOptions options{
      .allow_different_devices = arguments.has("--allow-different-devices"),
      .allow_different_timers = arguments.has("--allow-different-timers")};
  if (const auto text = arguments.value("--threshold")) options.threshold = parse_threshold(*text);
  const std::optional<std::string> output = arguments.value("--output");
  if (output && record_format_of(*output)) {
    throw InvalidArgument("--output takes a Markdown file, and " + *output +
                          " is named as records");
  }

  const RecordSet base = load_results(arguments.values("BASE"));
  const RecordSet current = load_results(arguments.values("NEW"));
  const std::vector<report::Comparison> comparisons =
      report::compare(base.records, current.records, options);
  const std::string markdown = report::comparison_markdown(comparisons, options.threshold);
  fmt::print("{}", markdown);
  if (output) replace_file(*output, markdown);
  return report::has_regression(comparisons) ? kExitFailed : kExitDone;
}

}  // namespace

Command compare_command() {
  using Takes = Option::Takes;
  return {"compare",
          "Fail if NEW has regressed from BASE",
          {{"BASE", Takes::kOne, "The earlier results: a file or a folder", "PATH"},
           {"NEW", Takes::kOne, "The later results", "PATH"},
           {"--threshold", Takes::kOne, "The change in latency or memory that counts (default 5%)",
            "PERCENT"},
           {"--output", Takes::kOne, "Also write the Markdown to this file", "FILE"},
           {"--allow-different-devices", Takes::kNothing, "Compare results from different devices"},
           {"--allow-different-timers", Takes::kNothing,
            "Compare results of different timing methods"}},
          run_compare};
}

}  // namespace rollmark::cli
