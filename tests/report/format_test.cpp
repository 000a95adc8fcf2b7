#include "report/format.h"

#include <gtest/gtest.h>

#include "report/table.h"

namespace rollmark::report {
namespace {

TEST(Format, FiguresKeepThreeDigitsAndGroupThousands) {
  const std::vector<std::pair<double, std::string>> cases{
      {0, "0"},           {0.0064, "0.00640"}, {0.9996, "1.00"},           {17.448, "17.4"},
      {999.6, "1,000"},   {999600, "999,600"}, {14555378.8, "14,555,379"}, {-123456, "-123,456"},
      {2.5e-6, "2.5e-06"}};
  for (const auto& [value, text] : cases) EXPECT_EQ(format_figure(value), text);
  EXPECT_EQ(format_figure({}), "-");
}

TEST(Format, SmallSharesAreNotRoundedToZero) {
  EXPECT_EQ(format_share(0.984), "98%");
  EXPECT_EQ(format_share(0.004), "0.4%");
}

TEST(Format, SizesGoFromTheOutermost) {
  EXPECT_EQ(
      format_shape({{"vocab", 4}, {"experts", 5}, {"hidden", 3}, {"seq_len", 2}, {"batch", 1}}),
      "batch=1 seq_len=2 hidden=3 vocab=4 experts=5");
}

TEST(Table, TextStaysTextInMarkdown) {
  EXPECT_EQ(to_markdown("a|b\n<i> _seq_len_ [x](y)"), R"(a\|b &lt;i&gt; \_seq_len\_ \[x\](y))");
  EXPECT_EQ(to_markdown({"run --model 'a b'", Style::kCommand}), "`run --model 'a b'`");
  EXPECT_EQ(to_markdown({"a|`b`", Style::kCommand}), R"(<code>a\|\`b\`</code>)");
}

TEST(Table, LinesUpInATerminalAndInPaddedMarkdown) {
  Table table;
  table.add({{"Name", "a\x1b[0m"}, {"Empty", ""}, {"N", "1", Align::kRight}, {"Last", "x"}});
  table.add({{"Name", "b"}, {"Empty", ""}, {"N", "200", Align::kRight}, {"Last", ""}});
  EXPECT_EQ(to_text(table),
            "Name     N  Last\n"
            "a [0m    1  x\n"
            "b      200\n");
  EXPECT_EQ(to_markdown(table.slice(1, 2), true),
            "| Name | Empty |   N | Last |\n"
            "|------|-------|----:|---|\n"
            "| b    |       | 200 |  |\n");
}

}  // namespace
}  // namespace rollmark::report
