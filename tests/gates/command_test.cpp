#include <sys/wait.h>

#include "records/fixtures.h"

namespace rollmark {
namespace {

using testing::HasSubstr;

class Commands : public InFolder {
 protected:
  void SetUp() override {
    InFolder::SetUp();
    Record slow = timed(good_record(), std::vector(10, 0.11));
    slow.environment.dirty = true;
    put("good.jsonl", to_json_line(good_record()));
    put("slow.jsonl", "\n" + to_json_line(slow));
    put("empty/none.jsonl", "");
  }

  void expect(const std::string& arguments, int status, const std::string& text) const {
    const std::string command =
        "cd '" + folder_.string() + "' && '" ROLLMARK_PROGRAM "' " + arguments + " >said 2>&1";
    const int result = std::system(command.c_str());
    EXPECT_EQ(WEXITSTATUS(result), status) << arguments;
    EXPECT_THAT(bytes_of("said"), HasSubstr(text));
  }
};

TEST_F(Commands, Check) {
  expect("check good.jsonl", 0, "1 of 1 record meets");
  expect("check good.jsonl slow.jsonl", 1, "slow.jsonl:2: dirty-commit: ");
  expect("check empty", 2, "no records in empty");
  expect("check nowhere", 2, "cannot read nowhere");
  expect("check", 2, "at least one file");
}

TEST_F(Commands, Compare) {
  expect("compare good.jsonl good.jsonl", 0, "**None of 1 case regressed**");
  expect("compare good.jsonl slow.jsonl --output out/gate.md", 1, "**slower**");
  EXPECT_EQ(bytes_of("out/gate.md"), bytes_of("said"));
  expect("compare good.jsonl slow.jsonl --threshold 15%", 0, "1 same");
  expect("compare good.jsonl slow.jsonl --threshold 0.15", 2, "could mean 0.15% or 15%");
  expect("compare good.jsonl slow.jsonl --threshold nan", 2, "--threshold takes");
  expect("compare good.jsonl slow.jsonl --output good.jsonl", 2, "--output takes");
  expect("compare good.jsonl empty", 2, "no records in empty");
  expect("compare good.jsonl", 2, "needs BASE and NEW");
}

TEST_F(Commands, CompareFailsWhereItCannotTell) {
  Record blocked = good_record();
  blocked.status = Status::kBlocked;
  put("blocked.jsonl", to_json_line(blocked));
  put("once.jsonl", to_json_line(timed(good_record(), {202})));
  expect("compare good.jsonl once.jsonl", 1, "**Inconclusive: 1 of 1 case may have regressed**");
  expect("compare blocked.jsonl blocked.jsonl", 1, "**Inconclusive: no case could be judged**");
}

}  // namespace
}  // namespace rollmark
