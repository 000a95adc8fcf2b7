#pragma once

#include "report/dashboard/dashboard.h"
#include "report/format.h"
#include "report/ratios.h"

// The cells that several of a dashboard's tables share.
namespace rollmark::report {

using enum Align;
using enum Style;

inline void add_row(Section& section, Sources sources, std::vector<Field> row) {
  section.sources.push_back(std::move(sources));
  section.table.add(std::move(row));
}

inline Cell text_cell(std::string_view text, Style style = kPlain) {
  return text.empty() ? Cell(kAbsent, kMissing) : Cell(text, style);
}

/// A figure; or, for a result that did not pass, its status instead.
inline Cell figure_cell(const Result& result, const std::string& figure) {
  if (!passed(*result.record)) return {result.state(), kMissing};
  return {figure, figure == kAbsent ? kMissing : result.verified() ? kPlain : kUnverified};
}

inline Field figure(std::string title, const Result& result, std::optional<double> value) {
  return {std::move(title), figure_cell(result, format_figure(value)), kRight};
}

inline Field latency(const Result& result) {
  return figure("Latency (ms)", result, result.record->latency_ms);
}

inline Field share(const Result& result) {
  return {"Share of Floor", figure_cell(result, format_share(floor_share(*result.record))), kRight};
}

inline Field status(const Result& result) {
  return {"Status", {std::string(result.state()), kStatus, result.reason()}};
}

inline Field environment(const Result& result) {
  return {"Environment", text_cell(result.environment_name, kName)};
}

inline Field provider(const Result& result) {
  const std::string& name = result.what().provider;
  return {"Provider", text_cell(name, name == kFused ? kStrong : kPlain)};
}

/// Its speed-up over `native`, or why it has none.
inline Cell speedup_cell(const Result& result) {
  const Result* native = result.baseline;
  if (is_timed(*result.record) && native != nullptr && !passed(*native->record)) {
    return {"native " + std::string(native->state()), kMissing};
  }
  return figure_cell(result, format_speedup(result.speedup()));
}

/// Adds a section for each workload, with its latest results.
void add_workload_sections(Dashboard& dashboard);

}  // namespace rollmark::report
