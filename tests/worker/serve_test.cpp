#include "bench/worker/serve.h"

#include <gmock/gmock.h>
#include <sys/socket.h>

#include <thread>

#include "bench/device_choice.h"
#include "rollmark/error.h"

namespace rollmark::bench {
namespace {

const Job kJob{{"logp",
                "fused",
                "a \"model\"\n",
                {{"batch", 2}, {"seq_len", 4}, {"vocab", 32}},
                "float32",
                {{"distribution", "flat"}}},
               "",
               UINT64_MAX,
               0,
               1};

// What a worker says to one job.
std::pair<Greeting, Record> ask(const std::function<std::unique_ptr<Worker>()>& open) {
  std::array<int, 2> ends{};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const std::jthread worker([&] { serve(ends[1], open); });
  Channel channel(ends[0]);
  channel.send(kJob);
  return {std::get<Greeting>(channel.receive().value_or(Job{})),
          std::get<Record>(channel.receive().value_or(Job{}))};
}

TEST(Protocol, AJobSurvivesTheJourney) {
  const Job job = std::get<Job>(decode(encode(kJob)));
  EXPECT_EQ(job.what, kJob.what);
  EXPECT_EQ(job.seed, UINT64_MAX);
  EXPECT_EQ(job.warmup, 0);
  EXPECT_EQ(job.repeat, 1);
  EXPECT_EQ(job.memory_limit_bytes, std::nullopt);
}

TEST(Serve, GreetsAndMeasures) {
  const auto [greeting, record] = ask([] { return open_fused_worker({}); });
  EXPECT_EQ(greeting.obstacle, "");
  EXPECT_EQ(greeting.environment.device_kind, "cpu");
  EXPECT_THAT(greeting.providers, testing::Not(testing::IsEmpty()));
  EXPECT_THAT(greeting.providers, testing::Each(testing::Field(&Availability::provider, "fused")));
  EXPECT_EQ(record.what, kJob.what);
  EXPECT_EQ(record.status, Status::kPass) << record.limitation;
  EXPECT_THAT(record.backend, testing::StartsWith("cpu-"));
}

TEST(Serve, BlocksEveryJobOfAMissingDevice) {
  const auto [greeting, record] = ask([] { return open_fused_worker({DeviceKind::kNpu}); });
  EXPECT_THAT(greeting.obstacle, testing::HasSubstr("npu"));
  EXPECT_EQ(record.status, Status::kBlocked);
  EXPECT_EQ(record.limitation, greeting.obstacle);
}

TEST(Serve, ReadsDeviceNames) {
  EXPECT_EQ(device_named("cuda:3"), (Device{DeviceKind::kCuda, 3}));
  EXPECT_EQ(device_named("cpu"), Device{});
  for (const char* name : {"", "tpu", "cuda:x", "cuda:1x"}) {
    EXPECT_THROW(device_named(name), InvalidArgument) << name;
  }
}

}  // namespace
}  // namespace rollmark::bench
