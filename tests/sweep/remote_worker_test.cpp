#include "bench/sweep/remote_worker.h"

#include <gmock/gmock.h>

namespace rollmark::sweep {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const bench::Job kJob{.what = {.workload = "logp", .provider = "native", .dtype = "float32"}};

/// A stand-in worker: a shell script, in which `greet` and `answer` speak the protocol.
RemoteWorker stand_in(const std::string& script, double start_seconds = 60) {
  const std::string verbs =
      R"(greet() { printf %s "$GREETING" >&3; }; answer() { printf %s "$RECORD" >&3; }; )";
  return RemoteWorker(
      {.name = "stand-in",
       .remedy = "Mend it.",
       .launch = {{"sh", "-c", verbs + script},
                  {{"GREETING", bench::encode(bench::Greeting{})},
                   {"RECORD", bench::encode(Record{.what = kJob.what, .status = Status::kPass})}}},
       .start_seconds = start_seconds});
}

TEST(RemoteWorker, OneThatDiesAtTheStartGivesItsLastWordsAndTheRemedy) {
  EXPECT_THAT(stand_in("echo first; echo no such module >&2; exit 3").greeting().obstacle,
              AllOf(HasSubstr("status 3"), HasSubstr("\"no such module\""), HasSubstr("Mend it.")));
}

TEST(RemoteWorker, OneThatHangsAtTheStartIsGivenUp) {
  EXPECT_THAT(stand_in("sleep 600", 0.1).greeting().obstacle, HasSubstr("timed out"));
}

TEST(RemoteWorker, ACrashIsSeenWhileAGrandchildHoldsTheSocket) {
  const Record record =
      stand_in("greet; read job <&3; sleep 600 & kill -TERM $$").measure(kJob, 60);
  EXPECT_EQ(record.status, Status::kFail);
  EXPECT_THAT(record.limitation, HasSubstr("signal 15"));
}

TEST(RemoteWorker, NonsenseFailsTheRow) {
  EXPECT_THAT(stand_in("greet; echo '{' >&3; sleep 600").measure(kJob, 60).limitation,
              HasSubstr("cannot be read"));
  EXPECT_THAT(stand_in("greet; greet; sleep 600").measure(kJob, 60).limitation,
              HasSubstr("out of turn"));
  bench::Job other = kJob;
  other.what.dtype = "float16";
  EXPECT_THAT(stand_in("greet; answer; sleep 600").measure(other, 60).limitation,
              HasSubstr("another case"));
}

TEST(RemoteWorker, OneThatCannotBeReplacedFailsTheLaterRows) {
  const std::string mark = testing::TempDir() + "started-" + std::to_string(getpid());
  RemoteWorker worker = stand_in("mkdir '" + mark + "' || exit 1; greet; read job <&3; answer");
  EXPECT_EQ(worker.measure(kJob, 60).status, Status::kPass);
  EXPECT_THAT(worker.measure(kJob, 60).limitation, HasSubstr("exited with status 0"));
  const Record later = worker.measure(kJob, 60);
  EXPECT_EQ(later.status, Status::kFail);
  EXPECT_THAT(later.limitation, HasSubstr("could not be replaced"));
  rmdir(mark.c_str());
}

}  // namespace
}  // namespace rollmark::sweep
