#include <cmath>

#include "records/cells.h"
#include "records/fixtures.h"
#include "records/read.h"
#include "records/write.h"
#include "support/files.h"

namespace rollmark {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::string refusal_of(const std::string& text, const std::string& name = "f.jsonl") {
  return refusal([&] { parse_records(text, name); });
}

void expect_round_trip(const Record& record) {
  for (const auto format : {RecordFormat::kJsonl, RecordFormat::kJson, RecordFormat::kCsv}) {
    const std::string text = format_records({&record, 1}, format);
    EXPECT_THAT(parse_records(text, "f").records, ElementsAre(record)) << text;
  }
}

// These files never change: every later release must read them.
TEST(Schema1, StaysReadable) {
  for (const std::string suffix : {"jsonl", "json", "csv"}) {
    const RecordSet set = read_records({"tests/records/data/schema-1." + suffix});
    ASSERT_EQ(set.records.size(), 2) << suffix;
    EXPECT_EQ(set.records[0], good_record());
    EXPECT_EQ(set.records[1].status, Status::kBlocked);
    EXPECT_EQ(set.records[1].latency_ms, std::nullopt);
  }
}

TEST(Schema1, TheCsvIsWrittenAsItWas) {
  const char* path = "tests/records/data/schema-1.csv";
  EXPECT_EQ(format_records(read_records({path}).records, RecordFormat::kCsv), existing_text(path));
}

TEST(Schema1, AStoredCsvStaysOpenToNewRows) {
  EXPECT_NO_THROW(check_csv_appendable("tests/records/data/schema-1.csv"));
}

TEST(Schema1, WhatALaterReleaseMayAddSurvivesEveryFormat) {
  const Record later = parse_records(R"({"schema": 1,
    "workload": "moe-route", "dtype": "float8", "backend": "tpu", "timer": "sundial",
    "shape": {"experts": 64}, "params": {"router": "sigmoid", "capacity": 1.25},
    "joules": 0.5, "phases": [{"name": "sort", "ms": 1e-3}], "graphed": true, "tag": "12",
    "environment": {"device_kind": "tpu", "watts": 700, "peers": {"jax": "1.10"}},
    "share": {"sweep": "a", "launch": "b", "rank": 1, "ranks": 3, "busy_ranks": 2, "rows": 4,
              "node": 1}})",
                                     "f.jsonl")
                           .records.at(0);
  EXPECT_EQ(later.unknown, (UnknownKeys{{"joules", "0.5"},
                                        {"phases", R"([{"name":"sort","ms":1e-3}])"},
                                        {"graphed", "true"},
                                        {"tag", "\"12\""}}));
  EXPECT_EQ(later.environment.unknown, (UnknownKeys{{"watts", "700"}}));
  EXPECT_EQ(later.share->unknown, (UnknownKeys{{"node", "1"}}));
  expect_round_trip(later);
}

TEST(RoundTrip, KeepsEveryMember) {
  expect_round_trip(good_record());
  expect_round_trip(Record{});
}

TEST(RoundTrip, AKeyThatHasNoColumnTravelsInExtra) {
  Record record = good_record();
  record.code_digest = "0a1b";
  expect_round_trip(record);
  EXPECT_THAT(format_records({&record, 1}, RecordFormat::kCsv),
              testing::EndsWith(R"(,"{""code_digest"":""0a1b""}",1)"
                                "\n"));
}

TEST(RoundTrip, KeepsTheVersionsOfAUsersCode) {
  Record record = good_record();
  record.verified = "the output, on 64 of 1024 rows";
  record.provider_source = {.name = "kernels", .commit = "0123abc", .dirty = true};
  record.workload_source = {.name = "steps", .version = "1.10"};
  expect_round_trip(record);
  record.provider_source = Source{};  // Nothing is known, but it is still a user's.
  expect_round_trip(record);
}

TEST(RoundTrip, KeepsUsersText) {
  for (const std::string& text :
       {"=1+1"s, "+x"s, "-x"s, "@x"s, " =x "s, "'=x"s, "'"s, "'\"x\""s, "\t=x"s, "a\r\nb"s, "a\nb"s,
        "a,b;c\"d"s, "<script>|\\"s, "null"s, "NA"s, "é\U0001F600"s, "a\0b"s}) {
    Record record = good_record();
    record.what.model = record.limitation = record.what.provider = record.environment.device = text;
    record.what.params[text] = text;
    expect_round_trip(record);

    const std::string csv = format_records({&record, 1}, RecordFormat::kCsv);
    for (std::string_view rest = csv; !rest.empty();) {
      for (const std::string& cell : take_csv_row(rest, ',').cells) {
        EXPECT_THAT(cell, testing::Not(testing::ContainsRegex("^[ \t\r]*[-=+@]")));
      }
    }
  }
}

TEST(RoundTrip, KeepsVersionsThatLookLikeNumbers) {
  for (const char* version : {"6.10", "535.10", "9", "1,5", "-1"}) {
    Record record = good_record();
    record.environment.driver = record.environment.compute_capability = version;
    expect_round_trip(record);
  }
}

TEST(RoundTrip, KeepsUnknownKeys) {
  std::string line =
      replaced(to_json_line(good_record()), R"("os":)", R"("rack": "b\u00e9", "os":)");
  line = replaced(line, R"({"schema")",
                  R"({"metrics":[1, {"a":NaN}],"notes":18446744073709551615,"schema")");
  const Record record = parse_records(line, "f").records.at(0);
  EXPECT_EQ(record.unknown,
            (UnknownKeys{{"metrics", R"([1,{"a":null}])"}, {"notes", "18446744073709551615"}}));
  EXPECT_EQ(record.environment.unknown, (UnknownKeys{{"rack", "\"bé\""}}));
  expect_round_trip(record);
}

TEST(Writer, GivesStrictJsonWhateverItIsGiven) {
  Record record = good_record();
  record.limitation = "caf\xE9 \x01";
  record.latency_ms = INFINITY;
  EXPECT_THAT(to_json_line(record), HasSubstr("\"caf\uFFFD \\u0001\",\"latency_ms\":null,"));
}

TEST(Writer, KeepsTheProfilersLayouts) {
  const std::vector records{good_record()};
  std::string header;
  std::getline(std::ifstream("tests/records/data/profiler.csv"), header);
  const std::string csv = format_records(records, RecordFormat::kCsv);
  EXPECT_THAT(csv, testing::StartsWith(header + ",workload,"));
  EXPECT_THAT(csv, HasSubstr("\n2,logp_fused,Hopper,cuda,9.0,0,580.65.06,Toy GPU,79.18,0.1,"));

  const Json json = parse_json(format_records(records, RecordFormat::kJson));
  EXPECT_EQ(json["report_version"].dump(), "\"1.0\"");
  EXPECT_EQ(json["generated_at"].kind(), Json::Kind::kText);
  EXPECT_EQ(json["gpu_target"]["name"].text(), "Toy GPU");
  EXPECT_EQ(json["metrics"].items()[0]["total_tokens"].dump(), "1024");
  EXPECT_EQ(json["metrics"].items()[0]["notes"].dump(), "\"\"");
}

TEST(Reader, SkipsALastLineCutAtAnyByte) {
  Record record = good_record();
  record.limitation = "\x01\"é";
  const std::string line = to_json_line(record);
  for (size_t size = 1; size + 1 < line.size(); ++size) {
    const RecordSet set = parse_records(decode_text(line + line.substr(0, size)), "f.jsonl");
    ASSERT_EQ(set.records.size(), 1);
    ASSERT_THAT(set.warnings, ElementsAre("f.jsonl:2: skipped a half-written last line"));
  }
}

TEST(Reader, NamesTheLineAndKeyOfAFault) {
  const std::string line = to_json_line(good_record());
  for (size_t size = 1; size + 1 < line.size(); size += 7) {
    ASSERT_THAT(refusal_of(line + line.substr(0, size) + "\n" + line), HasSubstr("f.jsonl:2: "));
  }
  EXPECT_THAT(refusal_of(line + "{not json}\n"), HasSubstr("f.jsonl:2: "));
  EXPECT_THAT(refusal_of(replaced(line, "79.18", "\"x\"")),
              HasSubstr("f.jsonl:1: memory_gb must be a number"));
  EXPECT_THAT(refusal_of(replaced(line, "\"pass\"", "\"ok\"")), HasSubstr("status must be pass"));
  EXPECT_THAT(refusal_of("{\n\"metrics\": [\n{\"status\": \"pass\", \"benchmark_name\": \"a_b\", "
                         "\"seq_len\": 1.5}]}",
                         "f.json"),
              HasSubstr("f.json:3: seq_len must be a whole number"));
  EXPECT_THAT(refusal_of(line.substr(0, 99), "f.json"), HasSubstr("f.json:1: "));
}

TEST(Reader, TakesQuotedNumbersAndKeywordsInAnyCase) {
  std::string line = to_json_line(good_record());
  for (const std::string number : {"0.7", "79.18", "4096"})
    line = replaced(line, ":" + number, ":\"" + number + '"');
  line = replaced(replaced(line, R"(kind":"cuda")", R"(kind":" CUDA")"), "pass", "Pass");
  EXPECT_THAT(parse_records(line, "f.jsonl").records, ElementsAre(good_record()));
}

TEST(Reader, RefusesANewerSchemaBeforeAnythingElse) {
  const std::string_view newer = "schema 2 is newer";
  EXPECT_THAT(refusal_of(R"({"shape":"2x4","schema":2})"), HasSubstr(newer));
  EXPECT_THAT(refusal_of(R"({"metrics":[{"shape":"2x4","schema":2}]})"), HasSubstr(newer));
  EXPECT_THAT(refusal_of("status,workload,shape,schema\nnew,logp,2x4,2\n"), HasSubstr(newer));
}

TEST(Reader, LimitsNesting) {
  EXPECT_THAT(refusal_of(R"({"schema":1,"x":)" + std::string(1'000'000, '[')),
              HasSubstr("limit of 64"));
}

TEST(Reader, LimitsWhatOneRecordHolds) {
  std::string list;
  for (int i = 0; i <= 1'000'000; ++i) list += "0,";
  EXPECT_THAT(refusal_of(R"({"schema":1,"x":[)" + list + "]}"), HasSubstr("limit of 1000000"));
}

TEST(Reader, RefusesTooManyRecordsBeforeItParsesAny) {
  std::string lines;
  std::string rows = "batch_size,workload,status,schema\n";
  for (int i = 0; i <= kMaxRecords; ++i) lines += "{?\n", rows += "1\"\n";
  EXPECT_THAT(refusal_of(lines), HasSubstr("more records than the limit"));
  EXPECT_THAT(refusal_of(rows), HasSubstr("more records than the limit"));
}

TEST(Reader, ReadsADoubtfulCellAsAllTheOthersShow) {
  std::string start = "workload;status;latency_ms;date;schema\nlogp;pass;1,234;01/02/2026;1\n";
  for (int i = 0; i < 6000; ++i) start += "logp;pass;1;;1\n";
  start += "logp;pass;0,5;25/03/2026;1\n";
  const Record first = parse_records(start, "f").records.front();
  EXPECT_EQ(first.latency_ms, 1.234);
  EXPECT_EQ(first.environment.date, "2026-02-01T00:00:00Z");
  EXPECT_THAT(refusal_of(start + "logp;pass;0.5;;1\n"), HasSubstr(":2: latency_ms: '1,234' could"));
  EXPECT_THAT(refusal_of(start + "logp;pass;;03/25/2026;1\n"), HasSubstr(":2: date: '01/02/2026'"));
}

TEST(Reader, KeepsEveryDigitOfAQuotedSetting) {
  const RecordSet set = parse_records(R"({"schema":1,"params":{"k":"50","tag":"1.10"}})", "f");
  EXPECT_EQ(set.records.at(0).what.params, (Params{{"k", 50.0}, {"tag", "1.10"}}));
}

TEST(Reader, TakesARetypedNameForTheSameCase) {
  const RecordSet set = parse_records(
      R"({"schema":1,"workload":" Sampling ","provider":"myKernel","dtype":"BFLOAT16"})", "f");
  EXPECT_EQ(set.records.at(0).what,
            (Case{.workload = "sampling", .provider = "myKernel", .dtype = "bfloat16"}));
}

TEST(Case, ASamplingRowIsOneToken) {
  EXPECT_EQ(good_record().what.tokens(), 1024);
  EXPECT_EQ((Case{.workload = "sampling", .shape = {{"batch", 8}, {"seq_len", 9}}}.tokens()), 8);
  EXPECT_EQ((Case{"importance-sampling", "", {}, {{"batch", 8}, {"seq_len", 9}}}.tokens()), 72);
}

TEST(Environment, IdLeavesOutCommitAndDate) {
  EXPECT_EQ(environment_id(good_record().environment),
            "toy-gpu-driver-580.65.06-cuda-13.0-torch-2.11.0");
  EXPECT_EQ(environment_id({.device = "Intel(R) Xeon(R) @ 2.2GHz"}), "intel-xeon-2.2ghz");
}

TEST(Statistics, MatchValuesWorkedOutOnPaper) {
  const std::vector<double> values{4, 1, 3, 8};
  EXPECT_EQ(median(values), 3.5);
  EXPECT_EQ(quantile(values, 0.25), 2.5);
  EXPECT_DOUBLE_EQ(standard_deviation(values), std::sqrt(26.0 / 3));
  EXPECT_TRUE(std::isnan(median({})));
}

}  // namespace
}  // namespace rollmark
