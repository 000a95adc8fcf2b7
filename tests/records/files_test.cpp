#include "support/files.h"

#include "records/export.h"
#include "records/fixtures.h"
#include "records/read.h"
#include "records/stream.h"

namespace rollmark {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using Files = InFolder;

TEST(Text, EveryWayOfSavingReadsTheSame) {
  for (const std::string& bytes :
       {"é€\nb\n"s, "\xEF\xBB\xBFé€\r\nb\r\n"s, "\xE9\x80\rb\r"s,
        "\xFF\xFE\xE9\0\xAC\x20\r\0\n\0b\0\n\0"s, "\xFE\xFF\0\xE9\x20\xAC\0\n\0b\0\n"s,
        "\xE9\0\xAC\x20\n\0b\0\n\0"s}) {
    EXPECT_EQ(decode_text(bytes), "é€\nb\n");
  }
  EXPECT_EQ(decode_text("\xFF\xFE\x3D\xD8\x00\xDE\x3D\xD8"s), "\U0001F600\uFFFD");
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
  const RecordStream stream(folder_ / "new/run.jsonl");
  stream.write(good_record());
  EXPECT_EQ(bytes_of("new/run.jsonl"), to_json_line(good_record()));
}

TEST_F(Files, AStreamGoesOnFromTheLastWholeRecord) {
  const std::string line = to_json_line(good_record());
  for (const std::string& left : {line, line + line.substr(0, 99), line.substr(0, line.size() - 1),
                                  replaced(line, "\n", "\r\n"), line + "\0\0\0"s}) {
    RecordStream(put("run.jsonl", left)).write(good_record());
    EXPECT_EQ(bytes_of("run.jsonl"), line + line);
  }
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
    export_records(folder_ / name, records);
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
