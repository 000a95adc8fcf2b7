#include "support/files.h"

#include <sys/resource.h>

#include <csignal>
#include <thread>

#include "records/csv_file.h"
#include "records/fixtures.h"
#include "records/read.h"
#include "records/write.h"

namespace rollmark {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using Files = InFolder;

void add_to_stream(const fs::path& stream, const Record& record) {
  append_records(stream, RecordFormat::kJsonl, {&record, 1});
}

void append_csv(const fs::path& file, std::span<const Record> records) {
  append_records(file, RecordFormat::kCsv, records);
}

TEST(Text, EveryWayOfSavingReadsTheSame) {
  for (const std::string& bytes :
       {"é€\nb\n"s, "\xEF\xBB\xBFé€\r\nb\r\n"s, "é€\rb\r"s,
        "\xFF\xFE\xE9\0\xAC\x20\r\0\n\0b\0\n\0"s, "\xFE\xFF\0\xE9\x20\xAC\0\n\0b\0\n"s}) {
    EXPECT_EQ(decode_text(bytes), "é€\nb\n");
  }
  EXPECT_EQ(decode_text("a\0b\0\xE9\0"s), "abé");
  EXPECT_EQ(decode_text("\xFF\xFE\x3D\xD8\x00\xDE"s), "\U0001F600");
}

TEST_F(Files, AnotherEncodingIsRefusedWithItsLine) {
  for (const std::string& bytes : {"a\r\ncaf\xE9 au lait"s, "a\ncaf\xE9\n"s, "a\nb\0c"s}) {
    EXPECT_THAT(refusal([&] { read_text(put("a.csv", bytes), 99); }),
                HasSubstr("a.csv: line 2 is not UTF-8 or UTF-16 text; save the file as UTF-8"));
  }
}

TEST_F(Files, ReadingNamesTheCause) {
  EXPECT_THAT(refusal([&] { read_text(folder_ / "none", 9); }), HasSubstr("none: No such file"));
  EXPECT_THAT(refusal([&] { read_text(put("big", "12345"), 4); }), HasSubstr("limit of 4 bytes"));
  EXPECT_EQ(read_text(folder_ / "big", 5), "12345");
}

TEST_F(Files, ReplacingIsAtomicAndKeepsLinksAndPermissions) {
  std::ifstream reader(put("a/real", "old"));
  fs::permissions(folder_ / "a/real", fs::perms::owner_all);
  fs::create_symlink("a/real", folder_ / "link");
  replace_file(folder_ / "link", "new");
  std::string seen;
  reader >> seen;
  EXPECT_EQ(seen, "old");
  EXPECT_EQ(bytes_of("a/real"), "new");
  EXPECT_EQ(fs::status(folder_ / "a/real").permissions(), fs::perms::owner_all);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_ / "a"), {}), 1);
  EXPECT_THAT(refusal([&] { replace_file(folder_ / "a/real/x", ""); }), HasSubstr("cannot write"));
}

TEST_F(Files, AStreamHoldsEachRecordAtOnce) {
  add_to_stream(folder_ / "new/run.jsonl", good_record());
  EXPECT_EQ(bytes_of("new/run.jsonl"), to_json_line(good_record()));
}

TEST_F(Files, AStreamGoesOnFromTheLastWholeRecord) {
  const std::string line = to_json_line(good_record());
  for (const std::string& left : {line, line + line.substr(0, 99), line.substr(0, line.size() - 1),
                                  replaced(line, "\n", "\r\n"), line + "\0\0\0"s}) {
    add_to_stream(put("run.jsonl", left), good_record());
    EXPECT_EQ(bytes_of("run.jsonl"), line + line);
  }
}

TEST_F(Files, AStreamMendsWhatAKilledNeighbourLeft) {
  const std::string line = to_json_line(good_record());
  append_records(folder_ / "run.jsonl", RecordFormat::kJsonl, {});
  append_file(folder_ / "run.jsonl", line.substr(0, 99));
  add_to_stream(folder_ / "run.jsonl", good_record());
  EXPECT_EQ(bytes_of("run.jsonl"), line);
}

TEST_F(Files, RunsThatShareAFileLoseNoRow) {
  constexpr int kRuns = 4;
  constexpr int kRows = 10;
  const fs::path stream = folder_ / "run.jsonl";
  const auto run = [&](int rank) {
    for (int row = 0; row < kRows; ++row) {
      const Record record = timed(good_record(), {1.0 + rank * kRows + row});
      add_to_stream(stream, record);
      append_csv(folder_ / "run.csv", {&record, 1});
      if (rank > 0) continue;
      const FileLock lock(stream);  // As if this run were killed, again and again.
      append_file(stream, R"({"schema":1,"workl)");
    }
  };
  {
    std::vector<std::jthread> runs;
    for (int rank = 0; rank < kRuns; ++rank) runs.emplace_back(run, rank);
  }
  EXPECT_EQ(read_records({stream}).records.size(), kRuns * kRows);
  EXPECT_EQ(read_records({folder_ / "run.csv"}).records.size(), kRuns * kRows);
}

TEST_F(Files, AFullDiskLeavesNoTornRow) {
  const std::vector records{good_record()};
  append_csv(folder_ / "a.csv", records);
  const std::string before = bytes_of("a.csv");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full{before.size() + 100, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full);
  const std::string message = refusal([&] { append_csv(folder_ / "a.csv", records); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_THAT(message, HasSubstr("cannot write"));
  EXPECT_EQ(bytes_of("a.csv"), before);
}

TEST_F(Files, ACsvRowTornAtAnyByteCostsNoOther) {
  std::vector records{good_record(), timed(good_record(), {2}), timed(good_record(), {3})};
  for (Record& record : records) record.limitation = "two,\nlines \"é\"";
  const std::string first = csv_header() + to_csv_line(records[0]);
  const std::string torn = to_csv_line(records[1]);
  const std::string last = to_csv_line(records[2]);
  for (size_t size = 1; size + 1 < torn.size(); ++size) {
    const std::string left = decode_text(first + torn.substr(0, size));
    ASSERT_THAT(parse_records(left, "a.csv").records, ElementsAre(records[0])) << size;
    const RecordSet around = parse_records(left + '\n' + last, "a.csv");
    ASSERT_THAT(around.records, ElementsAre(records[0], records[2])) << size;
    ASSERT_THAT(around.warnings, ElementsAre("a.csv:5: skipped an incomplete row")) << size;
    ASSERT_EQ(whole_csv_rows(left), first) << size;
  }
  append_csv(put("a.csv", first + torn.substr(0, 300)), {&records[2], 1});
  EXPECT_EQ(bytes_of("a.csv"), first + last);
  append_csv(put("a.csv", first.substr(0, 300)), {records.data(), 1});
  EXPECT_EQ(bytes_of("a.csv"), first);
  append_csv(put("a.csv", first + "Measured on Monday"), {&records[2], 1});
  EXPECT_EQ(bytes_of("a.csv"), first + "Measured on Monday\n" + last);
}

TEST_F(Files, RowsAreAddedUnderOurHeaderOnly) {
  const std::vector records{good_record(), timed(good_record(), {2})};
  const std::string first = format_records({records.data(), 1}, RecordFormat::kCsv);
  const std::string both = format_records(records, RecordFormat::kCsv);
  append_csv(folder_ / "new.csv", records);
  EXPECT_EQ(bytes_of("new.csv"), both);
  for (const std::string& saved :
       {first, "\xEF\xBB\xBF" + replaced(first, "\n", "\r\n"), first.substr(0, first.size() - 1)}) {
    append_csv(put("a.csv", saved), {&records[1], 1});
    EXPECT_EQ(bytes_of("a.csv"), both);
  }
  const fs::path other = put("other.csv", "a,b\n1,2\n");
  EXPECT_THAT(refusal([&] { check_csv_appendable(other); }), HasSubstr("other columns"));
  EXPECT_THROW(append_csv(other, records), InvalidArgument);
  EXPECT_EQ(bytes_of("other.csv"), "a,b\n1,2\n");
}

TEST_F(Files, AFolderGivesEachRecordOnceAndByItsStream) {
  const std::vector records{good_record(), timed(good_record(), {2})};
  for (const char* name : {"a.CSV", "b.json", "deep/run.jsonl"})
    put(name, format_records(records, record_format_of(name).value()));
  put("config.json", R"({"hidden_size": 8})");
  put("notes.txt", "{");
  put(".hidden/broken.json", "{");
  const RecordSet set = read_records({folder_});
  EXPECT_EQ(set.records, records);
  EXPECT_EQ(set.origins.at(1).describe(), (folder_ / "deep/run.jsonl:2").string());
  EXPECT_THAT(set.warnings, ElementsAre(HasSubstr("config.json: skipped")));
  EXPECT_THROW(read_records({folder_ / "config.json"}), InvalidArgument);
}

}  // namespace
}  // namespace rollmark
