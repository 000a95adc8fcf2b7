#include "report/dashboard/dashboard.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "made_up.h"

namespace rollmark::report {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Texts = std::vector<std::string>;

/// A column's cells, without the rows that stand for pending devices unless asked.
Texts column(const Table& table, const std::string& title, bool pending = false) {
  const size_t index =
      std::ranges::find(table.columns, title, &Table::Column::title) - table.columns.begin();
  Texts texts;
  for (const std::vector<Cell>& row : table.rows) {
    const bool is_pending = std::ranges::any_of(row, [](const Cell& cell) {
      return cell.style == Style::kStatus && cell.text == "pending";
    });
    if (is_pending == pending) texts.push_back(row.at(index).text);
  }
  return texts;
}

const Table& table(const Dashboard& dashboard, const std::string& title = "Selected LogP Results") {
  const auto& sections = dashboard.sections;
  return sections
      .at(static_cast<size_t>(std::ranges::find(sections, title, &Section::title) -
                              sections.begin()))
      .table;
}

TEST(Headline, IsTheTypicalCaseAndNotTheBest) {
  const std::vector records{made_up("native", 8), made_up("fused", 2), made_up("liger", 3),
                            made_up("native", 100, 128), made_up("fused", 1, 128)};
  const Dashboard dashboard = dashboard_of(records);
  const Table& summary = dashboard.headline.table;
  EXPECT_THAT(column(summary, "Case"), ElementsAre("llama-3-8b, 4,096 tokens, bfloat16"));
  EXPECT_THAT(column(summary, "Speed-up over Native"), ElementsAre("4.00x"));
  EXPECT_THAT(column(summary, "Over Best Other"), ElementsAre("1.50x"));
  EXPECT_THAT(column(summary, "Share of Floor"), ElementsAre("25%"));
  EXPECT_THAT(column(summary, "Speed-up in All Cases"), ElementsAre("4.00x to 100x in 2 cases"));
}

TEST(Headline, OwnsUpToALossAndToAFailure) {
  const std::vector records{made_up("native", 2, 2), made_up("fused", 4, 2), made_up("native", 8),
                            ending_in(Status::kFail, made_up("fused", 1))};
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_THAT(column(dashboard.headline.table, "Speed-up over Native"), ElementsAre("0.500x"));
  EXPECT_THAT(column(dashboard.headline.table, "Speed-up in All Cases"),
              ElementsAre("1 case did not pass"));
}

TEST(Headline, LeavesOutUnverifiedResultsAndSaysWhy) {
  const std::vector records{dirty(made_up("native", 8)), dirty(made_up("fused", 2))};
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_THAT(dashboard.headline.table.rows, IsEmpty());
  EXPECT_THAT(dashboard.headlines.at(0).caveat, HasSubstr("dirty-commit"));
  EXPECT_THAT(column(table(dashboard), "Status"), ElementsAre("unverified", "unverified"));
  EXPECT_THAT(column(table(dashboard), "Speed-up"), ElementsAre("4.00x", "1.00x"));
}

TEST(Headline, NeverRestsOnAnUnverifiedBaseline) {
  const std::vector records{dirty(made_up("native", 8)), made_up("fused", 2)};
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_THAT(column(dashboard.headline.table, "Speed-up over Native"), ElementsAre("-"));
  EXPECT_THAT(column(dashboard.headline.table, "Over Best Other"), ElementsAre("-"));
}

TEST(Headline, NamesTheProviderWhereOursDidNotRun) {
  const std::vector records{made_up("native", 8), made_up("liger", 4),
                            ending_in(Status::kBlocked, made_up("fused", 1))};
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_THAT(column(dashboard.headline.table, "Provider"), ElementsAre("liger"));
  EXPECT_THAT(column(dashboard.summary, "Provider"), ElementsAre("liger"));
}

TEST(Headline, OpensOnAnEnvironmentThatHasOne) {
  const std::vector records{ending_in(Status::kBlocked, made_up("fused", 1)),
                            on_h200(made_up("fused", 1))};
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_EQ(dashboard.headlines.at(0).device(), "NVIDIA H200");
  EXPECT_THAT(dashboard.headlines.at(1).caveat, HasSubstr("blocked: It went wrong."));
}

TEST(Headline, GivesEachUsersKernelACardBeforeOurs) {
  std::vector records{made_up("native", 8),       made_up("fused", 2),
                      made_up("liger", 1),        users(made_up("slow", 16)),
                      made_up("native", 6, 2),    users(made_up("small", 2, 2)),
                      users(made_up("edited", 1))};
  records.back().provider_source->dirty = true;
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_THAT(column(dashboard.summary, "Provider"), ElementsAre("slow", "small", "fused"));
  EXPECT_THAT(column(dashboard.summary, "Speed-up over Native"),
              ElementsAre("0.500x", "3.00x", "4.00x"));
  EXPECT_THAT(column(dashboard.matrix.table, "Provider"), ElementsAre("small", "fused", "slow"));
  EXPECT_THAT(to_markdown_summary(dashboard), HasSubstr("| slow (kernels 1111111) |"));
  EXPECT_THAT(dashboard.headlines.at(0).caveat, HasSubstr("the kernel had uncommitted changes"));
}

TEST(Headline, GivesAUsersWorkloadACardWithOrWithoutAKernel) {
  const auto own = [](const char* workload, Record record) {
    record.what.workload = workload;
    record.workload_source = {.name = "steps", .version = "1.0"};
    return record;
  };
  const std::vector records{
      made_up("fused", 2), own("norm", made_up("native", 8)), own("norm", made_up("compiled", 1)),
      own("norm", users(made_up("mine", 4))), own("logp-train", made_up("native", 8))};
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_THAT(column(dashboard.summary, "Workload"), ElementsAre("logp-train", "norm", "logp"));
  EXPECT_THAT(column(dashboard.summary, "Provider"), ElementsAre("native", "mine", "fused"));
  EXPECT_THAT(column(table(dashboard, "norm Results"), "Source"),
              ElementsAre("steps 1.0", "steps 1.0", "kernels 1111111, steps 1.0"));
  // No command of ours could fill those rows in.
  EXPECT_THAT(column(table(dashboard, "logp-train Results"), "Status", true), IsEmpty());
}

TEST(Headline, KeepsAUsersWorkloadApartFromABuiltInNamesake) {
  std::vector records{made_up("native", 8), made_up("fused", 2), users(made_up("mine", 4))};
  records[2].workload_source = records[2].provider_source;
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_THAT(column(dashboard.summary, "Workload"), ElementsAre("logp (custom)", "logp"));
  EXPECT_THAT(column(dashboard.summary, "Speed-up over Native"), ElementsAre("-", "4.00x"));
}

TEST(Headline, SaysWhenItIsCut) {
  std::vector<Record> records;
  for (int i = 0; i < 25; ++i) records.push_back(users(made_up("k" + std::to_string(i), 2)));
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_EQ(dashboard.summary.rows.size(), 24);
  EXPECT_THAT(dashboard.headlines.at(0).caveat, HasSubstr("first 24 of 25"));
}

TEST(Headline, ARowThatBeatItsFloorHasNoShare) {
  for (const std::optional<double> floor : {std::optional<double>(), {2.0}}) {
    Record record = made_up("native", 2);
    record.floor_ms = floor;
    record.limitation = "It beat the plain pass.";
    const Dashboard dashboard = dashboard_of({&record, 1});
    EXPECT_THAT(column(dashboard.summary, "Share of Floor"), ElementsAre("-"));
    EXPECT_THAT(to_html(dashboard), testing::Not(HasSubstr("</b> of the floor")));
  }
}

TEST(Summary, NamesEachDeviceOnceAndHasItsWorkloadsInTheirDeclaredOrder) {
  Record training = made_up("fused", 2);
  training.what.workload = "logp-train";
  const std::vector records{training, sampling({}), on_cpu("CPU", 2, training)};
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_THAT(column(dashboard.summary, "Device"),
              ElementsAre("NVIDIA H100 80GB HBM3", "", "CPU, 2 threads"));
  EXPECT_THAT(column(dashboard.summary, "Workload"),
              ElementsAre("sampling", "logp-train", "logp-train"));
}

TEST(History, OfAUsersKernelGoesByItsOwnCommits) {
  std::vector records{users(made_up("mine", 2)), users(made_up("mine", 3), "2222222")};
  records[1].environment.date = "2026-01-02T00:00:00Z";
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_THAT(column(dashboard.history.table, "Commit"),
              ElementsAre("kernels 1111111", "kernels 2222222"));
  EXPECT_THAT(column(dashboard.history.table, "Change"), ElementsAre("-", "+50.0%"));
}

TEST(Targets, ThatWereNotAskedForAreNotPendingButKeepTheirResults) {
  const std::vector records{made_up("fused", 2)};
  const Dashboard dashboard = dashboard_of(records, {.targets = {"mi300x"}});
  EXPECT_THAT(column(table(dashboard), "Environment", true), ElementsAre("mi300x"));
  EXPECT_THAT(column(table(dashboard), "Environment"), ElementsAre("h100"));
}

TEST(Tables, ShowTheLatestResultAndKeepTheRestAsHistory) {
  const std::vector records{later(made_up("fused", 3)), made_up("fused", 2), made_up("native", 8)};
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_THAT(column(table(dashboard), "Latency (ms)"), ElementsAre("3.00", "8.00"));
  EXPECT_THAT(column(dashboard.history.table, "Commit"), ElementsAre("aaaaaaa", "bbbbbbb"));
  EXPECT_THAT(column(dashboard.history.table, "Change"), ElementsAre("-", "+50.0%"));
}

TEST(Tables, AnUnverifiedResultDoesNotHideAVerifiedOne) {
  const std::vector records{made_up("fused", 2), dirty(later(made_up("fused", 1)))};
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_THAT(column(table(dashboard), "Status"), ElementsAre("pass", "unverified"));
  EXPECT_THAT(column(dashboard.headline.table, "Latency (ms)"), ElementsAre("2.00"));
}

TEST(Tables, AResultThatDidNotPassShowsItsStatusAndNoFigure) {
  const std::vector records{ending_in(Status::kOom, made_up("native", 8)), made_up("fused", 2),
                            ending_in(Status::kFail, made_up("liger", 1))};
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_THAT(column(table(dashboard), "Latency (ms)"), ElementsAre("2.00", "oom", "fail"));
  EXPECT_THAT(column(table(dashboard), "Speed-up"), ElementsAre("native oom", "oom", "fail"));
}

TEST(Tables, TargetsArePendingUntilTheyHaveAResultForThatWorkload) {
  const std::vector records{made_up("fused", 2), on_h200(made_up("fused", 2))};
  const Dashboard dashboard = dashboard_of(records);
  const auto absent = testing::UnorderedElementsAre("mi300x", "max-1100", "atlas-900-a2");
  EXPECT_THAT(column(table(dashboard, "Environment Matrix"), "Environment ID", true), absent);
  EXPECT_THAT(column(table(dashboard), "Environment", true), absent);
  EXPECT_THAT(
      column(table(dashboard), "Command", true),
      testing::Contains("rollmark run --device rocm --workloads logp --output-dir results/mi300x"));
  EXPECT_EQ(column(table(dashboard, "Sampling Results"), "Latency (ms)", true),
            Texts(5, "pending"));
}

TEST(Tables, NoTargetIsAskedForAWorkloadThatThisReleaseCannotRun) {
  std::vector records{made_up("fused", 2)};
  records[0].what.workload = "theirs";
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_THAT(column(table(dashboard, "theirs Results"), "Environment", true), testing::IsEmpty());
  EXPECT_THAT(column(table(dashboard, "Environment Matrix"), "Environment ID", true),
              testing::UnorderedElementsAre("h200", "mi300x", "max-1100", "atlas-900-a2"));
}

TEST(Tables, CallEachEnvironmentByAShortNameThatTheMatrixHas) {
  std::vector records{on_cpu("Small(R) CPU", 2, made_up("fused", 2)),
                      on_cpu("Wide CPU", 16, made_up("fused", 2)), made_up("fused", 2),
                      on_h200(made_up("fused", 2))};
  for (const std::string title : {"Environment Matrix", "Selected LogP Results"}) {
    EXPECT_THAT(column(table(dashboard_of(records), title), "Environment"),
                ElementsAre("h100", "h200", "wide-cpu", "small-cpu"));
  }
  EXPECT_THAT(column(table(dashboard_of(records), "Environment Matrix"), "Environment ID"),
              ElementsAre("hopper", "bigger-hopper", "Wide CPU id", "Small(R) CPU id"));

  records.push_back(made_up("fused", 2));
  records.back().environment.id = "hopper-with-a-new-driver";
  EXPECT_THAT(column(table(dashboard_of(records)), "Environment"),
              ElementsAre("hopper", "hopper-with-a-new-driver", "h200", "wide-cpu", "small-cpu"));
}

TEST(Tables, HaveTheirPublicColumnsInOrder) {
  std::vector records{made_up("fused", 2), sampling({})};
  records[0].what.params["distribution"] = "flat";
  const Dashboard dashboard = dashboard_of(records);
  const auto titles = [&](const std::string& section) {
    std::string text;
    for (const Table::Column& each : table(dashboard, section).columns) text += each.title + '|';
    return text;
  };
  EXPECT_EQ(
      titles("Environment Matrix"),
      "Environment|Environment ID|GPU|Architecture|Driver|Runtime|PyTorch|Commit|Date|Results|");
  EXPECT_EQ(titles("Selected LogP Results"),
            "Environment|Provider|Backend|Model|Batch|Sequence Length|Vocabulary|Dtype|Latency "
            "(ms)|Speed-up|Share of Floor|Tokens/s|Peak VRAM (GB)|Max "
            "Error|Distribution|Status|Command|");
  EXPECT_EQ(
      titles("Sampling Results"),
      "Environment|Provider|Backend|Model|Batch|Vocabulary|Top-k|Top-p|Temperature|Dtype|Latency "
      "(ms)|Speed-up|Share of Floor|Tokens/s|Peak VRAM (GB)|Max "
      "Error|Distribution|Status|Command|");
}

TEST(Tables, AnUnknownWorkloadHasAColumnForEachSetting) {
  std::vector records{made_up("native", 2), made_up("native", 2)};
  records[0].what.workload = records[1].what.workload = "routing";
  records[0].what.shape["experts"] = 64;
  records[0].what.params = {{"cache_bytes", "all"}, {"softcap", 1.25}};
  records[1].what.params = {{"cache_bytes", 0.0}};
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_THAT(column(table(dashboard, "routing Results"), "Experts"), ElementsAre("-", "64"));
  EXPECT_THAT(column(table(dashboard, "routing Results"), "Softcap"), ElementsAre("-", "1.25"));
  EXPECT_THAT(column(table(dashboard, "routing Results"), "Cache Bytes"), ElementsAre("0", "all"));
}

TEST(Tables, SettingsBeyondTheLastColumnShareOne) {
  std::vector records{made_up("native", 2)};
  for (char name = 'a'; name <= 'o'; ++name) records[0].what.params[{name}] = 1.0;
  EXPECT_THAT(column(table(dashboard_of(records)), "Other Settings"),
              ElementsAre("distribution=peaked n=1 o=1"));
}

TEST(Settings, TheHeadlineIsAtTheDeclaredDefaultsWhichAnAbsentOneHas) {
  const std::vector records{sampling({{"min_p", 0.05}}), sampling({}), sampling({{"top_k", 0.0}})};
  const Dashboard dashboard = dashboard_of(records);
  EXPECT_THAT(column(dashboard.headline.table, "Case"),
              ElementsAre("llama-3-8b, batch 4,096, bfloat16, top_k=50 top_p=0.9"));
  EXPECT_THAT(column(table(dashboard, "Sampling Results"), "Min-p"), ElementsAre("0", "0", "0.05"));
}

TEST(Settings, ABaselineDoesNotMakeAnotherSettingTheHeadline) {
  std::vector records{sampling({}), sampling({{"min_p", 0.05}}), sampling({{"min_p", 0.05}}, 20)};
  records[2].what.provider = "native";
  EXPECT_THAT(column(dashboard_of(records).headline.table, "Case"),
              ElementsAre("llama-3-8b, batch 4,096, bfloat16, top_k=50 top_p=0.9"));
}

TEST(Settings, AShortLabelKeepsWhatTellsACaseFromAnother) {
  const auto label = [](const Record& record) {
    return dashboard_of({&record, 1}).results.latest.at(0).short_label();
  };
  Record record = made_up("fused", 1);
  record.what.params = {{"distribution", "peaked"}};
  EXPECT_EQ(label(record), "llama-3-8b, 4,096 tokens, bfloat16");
  record.what.shape = {{"batch", 16}, {"seq_len", 256}};
  record.what.params = {{"distribution", "flat"}, {"softcap", 30.0}};
  EXPECT_EQ(label(record),
            "llama-3-8b, batch=16 seq_len=256, bfloat16, distribution=flat softcap=30");
  record = sampling({{"min_p", 0.05}});
  record.what.model.reset();
  EXPECT_EQ(label(record), "batch=4096 vocab=128256, bfloat16, top_k=50 top_p=0.9 min_p=0.05");
}

TEST(Targets, AreKnownByArchitectureAndMemoryAndNotByName) {
  const auto name = [](const char* device, const char* architecture, double memory_gb) {
    Record record = made_up("native", 2);
    record.environment.device = device;
    record.environment.architecture = architecture;
    record.environment.memory_gb = memory_gb;
    const Dashboard dashboard = dashboard_of({&record, 1});
    return std::pair(dashboard.results.latest.at(0).environment_name,
                     dashboard.results.absent_targets.size() < targets().size());
  };
  using testing::Pair;
  EXPECT_THAT(name("NVIDIA H100 80GB HBM3", "Hopper", 79.2), Pair("h100", true));
  EXPECT_THAT(name("H100 80GB HBM3 MIG 1g.10gb", "Hopper", 9.75),
              Pair("h100-80gb-hbm3-mig-1g-10gb", false));
  EXPECT_THAT(name("Ascend910B4", "Ascend 910B", 29.5), Pair("ascend910b4", false));
  EXPECT_THAT(name("AMD Radeon Graphics", "CDNA 3", 192), Pair("mi300x", true));
}

TEST(Matrix, JoinsIdenticalCasesOnly) {
  std::vector records{made_up("fused", 2), on_h200(made_up("fused", 1))};
  EXPECT_THAT(column(dashboard_of(records).matrix.table, "h200"), ElementsAre("1.00"));

  records[1].what.params["distribution"] = "flat";
  const Dashboard apart = dashboard_of(records);
  EXPECT_THAT(column(apart.matrix.table, "h100"), testing::UnorderedElementsAre("2.00", "pending"));
}

}  // namespace
}  // namespace rollmark::report
