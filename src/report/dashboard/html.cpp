#include <algorithm>
#include <array>
#include <map>
#include <mustache.hpp>
#include <unordered_map>

#include "embedded/page.h"
#include "report/dashboard/fields.h"
#include "support/json.h"

namespace rollmark::report {
namespace {

using Value = kainjow::mustache::data;
using Object = kainjow::mustache::object;
using List = kainjow::mustache::list;

/// The rows written as HTML, for readers without JavaScript, are shared evenly among the tables.
constexpr size_t kStaticRows = 5000;
constexpr size_t kMaxStaticRowsPerTable = 500;
constexpr size_t kMaxPanels = 24;
constexpr size_t kMaxBars = 8;
/// The width, in cards, of a panel that has only a caveat.
constexpr size_t kCaveatCards = 3;

const char* class_of(Style style) {
  static constexpr std::array kClasses{"",       "strong",  "name",   "command",
                                       "status", "missing", "suspect"};
  return kClasses.at(static_cast<size_t>(style));
}

/// Fills a template of report/page/. A part goes into another as text, and not as a Mustache
/// partial, which the library would parse again, and whose values it would copy, at every use.
std::string fill(std::string_view name, const Object& values) {
  thread_local std::map<std::string_view, kainjow::mustache::mustache> parsed;
  if (!parsed.contains(name)) parsed.emplace(name, std::string(content_of(embedded::page(), name)));
  auto& layout = parsed.at(name);
  if (!layout.is_valid()) throw std::logic_error(std::string(name) + ": " + layout.error_message());
  return layout.render(values);
}

/// A template shows a section for empty text, but not for false.
Value if_any(const std::string& text) { return text.empty() ? Value(false) : Value(text); }

/// Our own words, with `code` in backticks, as HTML.
std::string prose(const std::string& text) {
  std::string html = kainjow::mustache::html_escape(text);
  bool in_code = false;
  for (size_t at = 0; (at = html.find('`', at)) != std::string::npos; in_code = !in_code) {
    html.replace(at, 1, in_code ? "</code>" : "<code>");
  }
  return html;
}

Object cell_value(const Cell& cell, Align align = Align::kLeft) {
  const char* number = align == Align::kRight ? "number" : "";
  return {{"text", cell.text},
          {"class", join_parts({class_of(cell.style), number}, " ")},
          {"badge", cell.style == Style::kStatus},
          {"code", cell.style == Style::kCommand},
          {"note", if_any(cell.note)}};
}

std::string table_html(const Table& table, const std::string& id, size_t max_rows) {
  if (table.rows.empty()) return "";
  List columns;
  for (const auto& [title, align] : table.columns) columns.emplace_back(cell_value(title, align));
  std::string rows;
  for (const auto& row : std::span(table.rows).first(std::min(table.rows.size(), max_rows))) {
    List cells;
    for (size_t i = 0; i < row.size(); ++i) {
      cells.emplace_back(cell_value(row[i], table.columns[i].align));
    }
    rows += fill("row.html", {{"cells", cells}});
  }
  const std::string cut = fmt::format("{} of {}", max_rows, format_count(table.rows.size()));
  return fill("table.html", {{"id", id},
                             {"columns", columns},
                             {"rows", rows},
                             {"cut", if_any(table.rows.size() > max_rows ? cut : "")}});
}

std::string section_html(const Section& section, size_t max_rows) {
  List terms;
  for (const auto& [name, meaning] : section.terms) {
    terms.emplace_back(Object{{"name", cell_value(name)}, {"meaning", cell_value(meaning)}});
  }
  return fill("section.html", {{"id", section.id},
                               {"title", section.title},
                               {"intro", if_any(prose(section.intro))},
                               {"has_terms", !terms.empty()},
                               {"terms", terms},
                               {"table", table_html(section.table, section.id, max_rows)}});
}

/// Its bars are each provider's latency at the headline case, slowest first, and then the floor.
Object card_value(const Highlight& highlight) {
  const Result& subject = *highlight.subject;
  std::vector<std::pair<double, const Result*>> timed;
  List untimed;
  for (const Result& one : highlight.problem) {
    if (timed.size() + untimed.size() >= kMaxBars && &one != &subject) continue;
    if (one.may_headline()) {
      timed.emplace_back(*one.record->latency_ms, &one);
    } else if (one.verified()) {
      untimed.emplace_back(Object{{"name", one.what().provider},
                                  {"state", std::string(one.state())},
                                  {"reason", one.reason()}});
    }
  }
  std::ranges::sort(timed, std::greater());
  const std::optional<double> floor_ms = floor_of(*subject.record);
  const double longest = std::max(timed.front().first, floor_ms.value_or(0));
  List bars;
  const auto add_bar = [&](const std::string& name, const char* kind, double ms) {
    bars.emplace_back(Object{{"name", name},
                             {"class", kind},
                             {"width", fmt::format("{:.1f}", 100 * ms / longest)},
                             {"latency", format_figure(ms)}});
  };
  for (const auto& [ms, one] : timed) {
    add_bar(one->what().provider, one == &subject ? "subject" : "other", ms);
  }
  if (floor_ms) add_bar("floor", "floor", *floor_ms);
  return {{"workload", subject.workload->name},
          {"provider", subject.what().provider},
          {"speedup", cell_value(speedup_cell(subject))},
          {"share", if_any(floor_ms ? format_share(floor_share(*subject.record)) : "")},
          {"source", if_any(format_sources(*subject.record))},
          {"bars", bars},
          {"untimed", untimed},
          {"case", subject.short_label()},
          {"range", highlight.range()}};
}

std::string panel_html(const Headline& headline) {
  const Environment& environment = *headline.environment;
  List cards;
  for (const Highlight& highlight : headline.featured) cards.emplace_back(card_value(highlight));
  return fill("panel.html",
              {{"device", headline.device()},
               {"runtime", if_any(environment.runtime)},
               {"driver", if_any(environment.driver)},
               {"pytorch", if_any(environment.pytorch)},
               {"commit", format_commit(environment)},
               {"day", if_any(environment.date.substr(0, environment.date.find('T')))},
               {"caveat", if_any(headline.caveat)},
               {"width", std::to_string(cards.empty() ? kCaveatCards : cards.size())},
               {"cards", cards}});
}

/// For page/data.js: a line of JSON for each result and each row, which starts with the name of its
/// list. A text is written as its index in the last line. Most repeat, so this halves the page.
std::string script_data(const Results& results, std::span<const Section* const> sections) {
  std::string lines;
  Json texts = Json::array();
  std::unordered_map<std::string, size_t> indexes;
  indexes.reserve(4 * results.latest.size());
  const auto index_of = [&](const std::string& text) {
    const auto [entry, is_new] = indexes.try_emplace(text, indexes.size());
    if (is_new) texts.push(text);
    return entry->second;
  };
  const auto packed = [&](std::initializer_list<std::string_view> values) {
    std::string list;
    for (const std::string_view value : values)
      add_part(list, std::to_string(index_of(std::string(value))), ",");
    return list;
  };

  std::unordered_map<const Result*, size_t> line_of;
  const auto add_results = [&](std::string_view list, ResultSpan members) {
    for (const Result& result : members) {
      line_of.emplace(&result, line_of.size());
      const Record& record = *result.record;
      const Case& what = record.what;
      // In the order of TEXT_FIELDS and NUMBER_FIELDS. A chart over commits shows a single case.
      lines += '[' + packed({list, record.environment.id, result.environment_name,
                             what.model.value_or(list == "pending" ? "" : "none"),
                             result.workload->name, what.dtype, what.provider, result.state(),
                             result.reason(), list == "past" ? result.label() : result.series,
                             format_params(what.params), result.commit(), record.environment.date});
      lines += ',' + std::to_string(what.tokens());
      for (const auto figure : {record.latency_ms, result.speedup(), record.tokens_per_sec,
                                floor_of(record), record.peak_vram_gb, record.extra_vram_gb}) {
        lines += ',' + Json(passed(record) ? figure : std::nullopt).dump();
      }
      lines += "]\n";
    }
  };
  add_results("latest", results.latest);
  add_results("past", results.history);
  add_results("pending", results.pending);

  for (const Section* section : sections) {
    for (size_t i = 0; i < section->sources.size(); ++i) {
      Json sources = Json::array();
      for (const Result* result : section->sources[i]) sources.push(line_of.at(result));
      lines += '[' + packed({section->id}) + ',' + sources.dump();
      for (const auto& [text, style, note] : section->table.rows[i]) {
        const bool is_plain = style == Style::kPlain && note.empty();
        lines +=
            is_plain ? ',' + packed({text}) : ",[" + packed({text, class_of(style), note}) + ']';
      }
      lines += "]\n";
    }
  }
  // Without "<", no text can end the script element.
  return std::move(lines) + replace_all(texts.dump(), "<", "\\u003c");
}

}  // namespace

std::string to_html(const Dashboard& dashboard) {
  const std::span headlines(dashboard.headlines);
  std::string panels;
  for (const Headline& headline : headlines.first(std::min(headlines.size(), kMaxPanels))) {
    panels += panel_html(headline);
  }
  const std::string cut = fmt::format("{} of {}", kMaxPanels, headlines.size());
  std::string absent;
  for (const Target* target : dashboard.results.absent_targets) add_part(absent, target->device);

  std::vector<const Section*> sections{&dashboard.matrix};
  if (!dashboard.history.table.rows.empty()) sections.push_back(&dashboard.history);
  for (const Section& section : dashboard.sections) sections.push_back(&section);
  const size_t max_rows =
      std::clamp<size_t>(kStaticRows / sections.size(), 1, kMaxStaticRowsPerTable);
  List links;
  std::string body;
  for (const Section* section : sections) {
    links.emplace_back(Object{{"id", section->id}, {"text", section->short_title}});
    body += section_html(*section, max_rows);
  }

  Object page{{"title", dashboard.title},
              {"links", links},
              {"panels", panels},
              {"cut", if_any(headlines.size() > kMaxPanels ? cut : "")},
              {"absent_targets", if_any(absent)},
              {"intro", prose(dashboard.headline.intro)},
              {"sections", body}};
  page["data"] = script_data(dashboard.results, sections);
  for (const EmbeddedFile& file : embedded::page()) {  // theme.css is {{{css.theme}}}.
    const std::string name(file.name);
    page[name.substr(name.rfind('.') + 1)].set(name.substr(0, name.find('.')),
                                               std::string(file.content));
  }
  return fill("page.html", page);
}

}  // namespace rollmark::report
