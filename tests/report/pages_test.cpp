#include <gmock/gmock.h>

#include <algorithm>

#include "made_up.h"
#include "report/compare.h"
#include "rollmark/error.h"
#include "support/files.h"

namespace rollmark::report {
namespace {

using testing::HasSubstr;

std::vector<Record> sweep(int batches) {
  std::vector<Record> records;
  for (int batch = 1; batch <= batches; ++batch) {
    records.push_back(made_up("native", 8, batch));
    records.push_back(made_up("fused", 2, batch));
  }
  return records;
}

TEST(Markdown, ShowsASmallRunWhole) {
  const std::string text = to_markdown(dashboard_of(sweep(12)));
  EXPECT_THAT(text, testing::Not(HasSubstr("more row")));
}

TEST(Markdown, StaysShortSaysWhatItCutAndKeepsFailures) {
  std::vector<Record> records = sweep(1000);
  records.back() = ending_in(Status::kFail, records.back());
  const std::string text = to_markdown(dashboard_of(records));
  EXPECT_LT(std::ranges::count(text, '\n'), 200);
  EXPECT_THAT(text, HasSubstr("The HTML dashboard has 1,937 more rows."));
  EXPECT_LT(text.find("It went wrong."), text.find("\n<details>"));
}

TEST(Dashboards, DoNotDependOnTheOrderOfTheRecords) {
  const std::vector<Record> records = sweep(30);
  const std::vector<Record> reversed(records.rbegin(), records.rend());
  EXPECT_TRUE(to_markdown(dashboard_of(records)) == to_markdown(dashboard_of(reversed)));
  EXPECT_TRUE(to_html(dashboard_of(records)) == to_html(dashboard_of(reversed)));
}

TEST(Summary, ReplacesOnlyWhatLiesBetweenTheMarks) {
  const std::vector<Record> records = sweep(1);
  const Dashboard dashboard = dashboard_of(records);
  const std::string before = "top\n" + std::string(kSummaryBegin);
  const std::string after = std::string(kSummaryEnd) + "\nbottom";
  EXPECT_EQ(with_summary(before + "stale" + after, "x.md", dashboard),
            before + "\n\n" + to_markdown_summary(dashboard) + "\n" + after);
  EXPECT_THROW(with_summary(after + before, "x.md", dashboard), InvalidArgument);
}

TEST(OwnPages, AreKnownUntilSomebodyAddsToThem) {
  const std::vector<Record> records = sweep(1);
  const Dashboard titled = dashboard_of(records, {.title = "Our\n<style> kernels"});
  std::vector<std::string> pages{to_html(titled), to_markdown(titled),
                                 comparison_markdown(compare(records, records, {}), 0.05)};
  for (const char* name : {"dashboard.html", "dashboard.md", "comparison.md"}) {
    pages.push_back(read_text(std::string("tests/report/data/first-release-") + name, 1 << 20));
  }
  for (const std::string& page : pages) {
    EXPECT_TRUE(is_own_page(page)) << page.substr(0, 80);
    EXPECT_FALSE(is_own_page("My notes\n\n" + page)) << page.substr(0, 80);
    EXPECT_FALSE(is_own_page(page + "\nMy notes\n")) << page.substr(0, 80);
  }
}

TEST(OwnPages, AreNotThoseThatOnlyShareSomeWords) {
  for (const char* text :
       {"", "# Notes\n\n## Reporting Rules\n", "# Rollmark Benchmark Dashboard\n\nHow we use it.\n",
        "<!DOCTYPE html>\n<title>Mine</title><h2>Reporting Rules</h2></script>\n</body>\n</html>",
        "**None of 1 case regressed** at a threshold of 5%, so I merged it.\n"}) {
    EXPECT_FALSE(is_own_page(text)) << text;
  }
}

}  // namespace
}  // namespace rollmark::report
