#include <gmock/gmock.h>

#include "bench/worker/inputs.h"
#include "bench/worker/provider.h"
#include "bench/worker/verify.h"
#include "bench/workload.h"
#include "reference/convert.h"
#include "simulated_rig.h"

namespace rollmark::bench {
namespace {

using testing::HasSubstr;

// None is a whole number of blocks or tiles.
constexpr int64_t kTokens = 70;
constexpr int64_t kHidden = 130;
constexpr int64_t kVocab = 4099;

// Our kernels' results, read as from a GPU: through the runtime's copies.
class LinearReference : public testing::Test {
 protected:
  static std::vector<Buffer> on_device(std::span<const Buffer> buffers) {
    std::vector<Buffer> relabelled(buffers.begin(), buffers.end());
    for (Buffer& buffer : relabelled) buffer.view.device.kind = DeviceKind::kCuda;
    return relabelled;
  }

  Finding examine(Coverage coverage) {
    rig.runtime().bytes_copied = 0;
    return verify(rig.runtime(), *problem, on_device(inputs.buffers()), on_device(call->outputs()),
                  coverage);
  }

  void run() {
    rig.runtime().synchronize();
    call->run();
  }

  void set(int input, int64_t element, double value) const {
    const TensorView& view = inputs.buffers()[input].view;
    reference::store(view.data, view.dtype, element, value);
  }

  Case of{"linear-logp-train",
          "fused",
          {},
          {{"batch", 1}, {"seq_len", kTokens}, {"hidden", kHidden}, {"vocab", kVocab}},
          "bfloat16"};
  SimulatedRig rig;
  std::unique_ptr<Problem> problem = find_workload(of.workload)->problem(of);
  Inputs inputs{rig, *problem, 0};
  std::unique_ptr<Call> call = fused_provider(rig)->bind(*problem, inputs.buffers());
};

TEST_F(LinearReference, ReadsTheWeightAgainOnlyAfterAnInputHasChanged) {
  const int64_t weight_bytes = inputs.buffers()[1].bytes();
  run();
  EXPECT_EQ(examine(Coverage::kFirstRows).fault, "");
  EXPECT_EQ(examine(Coverage::kFull).fault, "");
  EXPECT_EQ(examine(Coverage::kFirstRows).fault, "");
  EXPECT_LT(rig.runtime().bytes_copied, weight_bytes / 10);

  // One value at the end of the weight makes the last column the likeliest for the first token.
  set(0, kHidden - 1, 1);
  run();
  EXPECT_EQ(examine(Coverage::kFirstRows).fault, "");
  set(1, kVocab * kHidden - 1, 25);
  EXPECT_THAT(examine(Coverage::kFirstRows).fault, HasSubstr("wrong logp in row 0"));
  EXPECT_GT(rig.runtime().bytes_copied, weight_bytes);

  // The weight's gradient follows a token that is not itself checked.
  set(2, kTokens - 1, kVocab - 1);
  run();
  EXPECT_EQ(examine(Coverage::kFirstRows).fault, "");
}

TEST_F(LinearReference, ChallengesReadFewRowsOfTheWeight) {
  run();
  const std::vector<Challenge> challenges =
      problem->challenges(read_inputs(rig.runtime(), *problem, inputs.buffers()), 0);
  ASSERT_EQ(challenges.size(), 2);
  for (const Challenge& challenge : challenges) {
    for (const Patch& patch : challenge.patches) apply(rig.runtime(), patch, inputs.buffers());
    run();
    rig.runtime().bytes_copied = 0;
    EXPECT_EQ(fault_in(challenge, 0, rig.runtime(), *problem, on_device(inputs.buffers()),
                       on_device(call->outputs())),
              "");
    EXPECT_LT(rig.runtime().bytes_copied, inputs.buffers()[1].bytes() / 5);
  }
}

}  // namespace
}  // namespace rollmark::bench
