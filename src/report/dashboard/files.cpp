// Which files are pages. The texts here are those of every release so far, so only add to them.
#include "report/dashboard/dashboard.h"
#include "support/text.h"

namespace rollmark::report {
namespace {

bool has_suffix(const std::filesystem::path& path, std::string_view suffix) {
  return lower_case(path.extension().string()) == suffix;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_html_dashboard(std::string_view text) {
  const std::string_view head = text.substr(0, text.find("<style>"));
  return text.starts_with("<!DOCTYPE html>") && text.ends_with("</script>\n</body>\n</html>") &&
         (contains(head, R"(<meta name="generator" content="Rollmark">)") ||
          contains(head, "<title>Rollmark Benchmark Dashboard<")) &&
         contains(text, R"(<script id="data" type="application/json">)");
}

bool is_markdown_dashboard(std::string_view text) {
  const std::string_view title = text.substr(0, text.find('\n'));
  return title.starts_with("# ") &&
         text.substr(title.size()).starts_with("\n\nThe latest result of each case, written by ") &&
         text.ends_with("**: `rollmark report results --output reports/dashboard.html`");
}

/// One line of summary, and then only a table.
bool is_comparison(std::string_view text) {
  const std::string_view summary = text.substr(0, text.find('\n'));
  const std::string_view table = text.substr(summary.size());
  if (!summary.starts_with("**") || !contains(summary, "** at a threshold of ") ||
      !table.starts_with("\n\n| Case ")) {
    return false;
  }
  for (size_t at = 2; (at = table.find('\n', at)) != std::string_view::npos;) {
    if (!table.substr(++at).starts_with('|')) return false;
  }
  return true;
}

}  // namespace

bool is_dashboard_path(const std::filesystem::path& path) {
  return has_suffix(path, ".md") || has_suffix(path, ".html");
}

std::string dashboard_text(const std::filesystem::path& path, const Dashboard& dashboard) {
  return has_suffix(path, ".md") ? to_markdown(dashboard) : to_html(dashboard);
}

bool is_own_page(std::string_view text) {
  text = trim(text);
  return is_html_dashboard(text) || is_markdown_dashboard(text) || is_comparison(text);
}

}  // namespace rollmark::report
