#include "records/cells.h"
#include "records/fixtures.h"
#include "records/read.h"
#include "records/write.h"
#include "support/files.h"
#include "support/text.h"

namespace rollmark {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string profiler_csv() { return read_text("tests/records/data/profiler.csv", kMaxFileBytes); }
std::vector<Record> records_in(const std::string& csv) {
  return parse_records(csv, "f.csv").records;
}
std::string refusal_of(const std::string& csv) {
  return refusal([&] { records_in(csv); });
}

TEST(Import, KeepsOnlyWhatTheProfilerProves) {
  const std::vector<Record> records = records_in(profiler_csv());
  ASSERT_EQ(records.size(), 4);
  const Record& native = records[0];
  EXPECT_EQ(native.what,
            (Case{"logp", "native", {}, {{"batch", 8}, {"seq_len", 128}, {"vocab", 128256}}}));
  EXPECT_EQ(native.imported_from, "RL-Kernel");
  EXPECT_EQ(native.peak_vram_gb, 1.5);
  EXPECT_EQ(native.environment.driver, "");
  EXPECT_EQ(native.environment.runtime, "CUDA 12.0");
  EXPECT_EQ(native.environment.date, "2026-03-25T05:06:07Z");

  const Record& fused = records[1];
  EXPECT_EQ(fused.backend, "");
  EXPECT_EQ(fused.peak_vram_gb, std::nullopt);
  EXPECT_EQ(reported(fused, "peak_vram_gb"), 0.75);

  const Record& sampling = records[2];
  EXPECT_EQ(sampling.what.shape, (Shape{{"batch", 8}, {"vocab", 4096}}));
  EXPECT_EQ(sampling.tokens_per_sec, 2000);
  EXPECT_EQ(sampling.peak_vram_gb, std::nullopt);
  EXPECT_EQ(sampling.environment.id, "cpu");

  const Record& blocked = records[3];
  EXPECT_EQ(blocked.limitation, "needs CUDA");
  EXPECT_EQ(blocked.latency_ms, std::nullopt);
  EXPECT_EQ(blocked.tokens_per_sec, std::nullopt);
  EXPECT_THAT(read_records({"tests/records/data/profiler.json"}).records, ElementsAre(blocked));
}

TEST(Import, ExportingProvesNothingMore) {
  const std::vector<Record> records = records_in(profiler_csv());
  for (const auto format : {RecordFormat::kJsonl, RecordFormat::kJson, RecordFormat::kCsv}) {
    EXPECT_EQ(parse_records(format_records(records, format), "f").records, records);
  }
}

TEST(Spreadsheet, ASavedCsvReadsLikeTheCleanOne) {
  const std::string clean = profiler_csv();
  const std::string semicolons = replaced(clean, ",", ";");
  const std::string dates = replaced(clean, "2026-03-25T", "25/03/2026 ");
  for (const std::string& saved :
       {replaced(replaced(replaced(semicolons, "1e-06", "1#0e-06"), ".", ","), "#", "."),
        replaced(clean, ",9.0,0,12.0,", ",9.00E+00,0,12.00,"),
        replaced(replaced(semicolons, ".", ","), "128256", "128.256"), replaced(clean, ",", "\t"),
        replaced(clean, ",", " , "), replaced(clean, ".0,", ","),
        replaced(clean, "128256", "\"128,256\""), replaced(clean, "latency_ms", "Latency (ms)"),
        "sep=;\nA \"title\n;;\n" + replaced(semicolons, "\n", ";\n\n;;;\n"),
        replaced(dates, "2026-03-04T", "04/03/2026 "), replaced(clean, "pass", "Pass"),
        clean + clean, clean + "Exported on Monday\n"}) {
    EXPECT_EQ(records_in(saved), records_in(clean)) << saved;
  }
}

TEST(Spreadsheet, ColumnsMayMoveAndNewOnesAreKept) {
  const Record record =
      records_in("Owner,STATUS,LatencyMs,Batch Size,benchmark_name\nus,pass,2,8,logp_native\n")
          .at(0);
  EXPECT_EQ(record.latency_ms, 2);
  EXPECT_EQ(record.what.tokens(), 8);
  EXPECT_EQ(record.unknown.at("Owner"), "\"us\"");
}

TEST(Spreadsheet, NaIsAnEmptyCell) {
  const std::vector records{good_record(), Record{.what = {"logp", "fused"}}};
  const std::string clean = format_records(records, RecordFormat::kCsv);
  EXPECT_EQ(records_in(replaced(replaced(clean, ",,", ",NA,"), ",,", ",NA,")), records);
}

TEST(Spreadsheet, WhatIsAmbiguousOrBrokenIsNamed) {
  const std::string header = "benchmark_name;status;latency_ms;timestamp\n";
  EXPECT_THAT(refusal_of(header + "a_b;pass;1,234;"),
              HasSubstr("f.csv:2: latency_ms: '1,234' could have a decimal mark or a thousands"));
  EXPECT_THAT(refusal_of(header + "a_b;pass;1;03/04/2026"), HasSubstr("day or the month first"));
  EXPECT_THAT(refusal_of(header + "a_b;pass"), HasSubstr("2 cells, and the header has 4"));
  EXPECT_THAT(refusal_of(header + "a_b;pass;1;;x"), HasSubstr("5 cells, and the header has 4"));
  EXPECT_THAT(refusal_of(header + "a_b;;1;"), HasSubstr("f.csv:2: status"));
  EXPECT_THAT(refusal_of(header + "\n\"a_b;pass"), HasSubstr("f.csv:3: a quote is not closed"));
  EXPECT_THAT(refusal_of("Status;" + header), HasSubstr("status twice"));
  EXPECT_THAT(refusal_of("a,b\n1,2\n"), HasSubstr("no CSV header"));
}

TEST(Spreadsheet, NumbersInAnySpelling) {
  for (const char* cell : {"1234567.5", "1,234,567.5", "1.234.567,5", "1 234 567,5", "1'234'567.5",
                           "1\u202F234\u202F567,5", "+1,2345675E+06"}) {
    EXPECT_EQ(number_readings(cell).only().number(), 1234567.5) << cell;
  }
  EXPECT_EQ(number_readings("1,234").second.value().number(), 1.234);
  EXPECT_EQ(number_readings("1,234").first.value().number(), 1234);
  for (const char* cell :
       {"1,2,3", "12 ms", "1.2.3", "5%", "1+2", "1 2", "1'2", "1-2", "+-1", "12 34,5"}) {
    EXPECT_THROW(number_readings(cell).only(), InvalidArgument) << cell;
  }
}

TEST(Spreadsheet, DatesInAnySpelling) {
  for (const char* date :
       {"2026-03-25T18:00:00Z", "2026-03-25 19:30:00.5+01:30", "2026-03-25T13:00-0500",
        "2026/3/25 18:00", "3/25/26 6:00 PM", "25.03.2026 18:00:00", "25-Mar-2026 18:00",
        "Wednesday, March 25, 2026 at 6:00\u202FPM", "Wed Mar 25 18:00:00 UTC 2026", "46106.75",
        "20260325 18:00"}) {
    EXPECT_EQ(date_readings(date).only().text(), "2026-03-25T18:00:00Z") << date;
  }
  EXPECT_EQ(date_readings("03/04/2026").second.value().text(), "2026-03-04T00:00:00Z");
  for (const char* date :
       {"2026-02-30", "2026-03-25 25:00", "2026-03-25 18:00 PST", "soon", "7", "2026111"}) {
    EXPECT_THROW(date_readings(date).only().text(), InvalidArgument) << date;
  }
  const std::string now = utc_now();
  EXPECT_EQ(date_readings(now).only().text(), now);
}

}  // namespace
}  // namespace rollmark
