#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/sample_call.h"
#include "kernels/suite.h"
#include "reference/convert.h"
#include "rollmark/error.h"

namespace rollmark::test {
namespace {

KERNEL_SUITE(DeviceRuntime);

Row generated(DType dtype, int64_t count, const Distribution& distribution) {
  const DeviceTensor tensor = output_buffer(dtype, count);
  runtime().generate(tensor.view(), distribution, {});
  return reference::to_doubles(tensor.read().data(), dtype, count);
}

double moment(const Row& values, double centre, int power) {
  double sum = 0;
  for (const double value : values) sum += std::pow(value - centre, power);
  return sum / static_cast<double>(values.size());
}

DeviceTensor random_bytes(int64_t count) {
  const std::vector<int64_t> words = random_words(count / 8 + 1);
  return DeviceTensor::input(DType::kBool, {{count}, {1}}, std::as_bytes(std::span(words)));
}

TEST_P(DeviceRuntime, DescribesItsDevice) {
  const DeviceInfo info = runtime().info();
  EXPECT_NE(info.name, "");
  EXPECT_NE(info.architecture, "");
  EXPECT_NE(info.runtime, "");
  EXPECT_GT(info.cache_bytes, 0);
  EXPECT_GT(info.processors, 0);
  EXPECT_GT(runtime().free_bytes(), 0);
  EXPECT_LE(runtime().free_bytes(), info.memory_bytes);
}

TEST_P(DeviceRuntime, GeneratesTheMomentsAskedFor) {
  const Row normal = generated(DType::kFloat32, 100000, {.seed = 1, .scale = 2, .shift = 3});
  EXPECT_NEAR(moment(normal, 0, 1), 3, 0.03);
  EXPECT_NEAR(moment(normal, 3, 2), 4, 0.08);
  EXPECT_NEAR(moment(normal, 3, 4), 3 * 16, 2.5);
  // A standard normal plus an exponential of mean 1.5.
  const Row peaked = generated(DType::kFloat32, 100000, {Distribution::Kind::kPeaked});
  EXPECT_NEAR(moment(peaked, 0, 1), 1.5, 0.03);
  EXPECT_NEAR(moment(peaked, 1.5, 2), 1 + 2.25, 0.12);
}

// The odd count leaves half of the last pair unwritten.
TEST_P(DeviceRuntime, GeneratesWhatTheHostFormulaGives) {
  for (const DType dtype : kFloatTypes) {
    for (const auto kind : {Distribution::Kind::kNormal, Distribution::Kind::kPeaked}) {
      const Distribution distribution{kind, 0x123456789, 2, 1.5F, -1};
      const Row values = generated(dtype, 10001, distribution);
      for (int64_t i = 0; i < std::ssize(values); ++i) {
        float pair[2];
        distribution.real_pair(i / 2, pair);
        // A device has its own sine and logarithm, whose last bits may tip the rounding.
        ASSERT_GE(values[i], reference::round_to(dtype, pair[i % 2] - 1e-4)) << "element " << i;
        ASSERT_LE(values[i], reference::round_to(dtype, pair[i % 2] + 1e-4)) << "element " << i;
      }
    }
  }
}

TEST_P(DeviceRuntime, GeneratesIds) {
  const Distribution ids{.kind = Distribution::Kind::kIds, .seed = 3, .bound = 7};
  for (const DType dtype : {DType::kInt32, DType::kInt64}) {
    const Row values = generated(dtype, 1001, ids);
    for (int64_t i = 0; i < std::ssize(values); ++i) ASSERT_EQ(values[i], ids.id(i)) << i;
    EXPECT_EQ(std::ranges::min(values), 0);
    EXPECT_EQ(std::ranges::max(values), 6);
  }
}

TEST_P(DeviceRuntime, ChecksumCoversEveryByteAndNoMore) {
  for (const int64_t count : {1, 8, 13, 4096, 1000003}) {
    const DeviceTensor tensor = random_bytes(count);
    std::vector<uint64_t> words((count + 7) / 8);
    std::memcpy(words.data(), tensor.read().data(), count);
    uint64_t want = 0;
    for (size_t i = 0; i < words.size(); ++i) want += checksum_term(words[i], i);
    EXPECT_EQ(runtime().checksum(tensor.view().data, count), want) << count << " bytes";
  }
}

TEST_P(DeviceRuntime, CopyPassCopiesEveryByteAndNoMore) {
  for (const int64_t count : {16, 4096, 4112, 3000016}) {
    const DeviceTensor from = random_bytes(count);
    const DeviceTensor to = output_buffer(DType::kBool, count);
    runtime().read_pass(from.view().data, count, {});
    runtime().copy_pass(to.view().data, from.view().data, count, {});
    EXPECT_TRUE(to.read() == from.read()) << count << " bytes";
  }
}

TEST_P(DeviceRuntime, TimesQueuedWork) {
  const DeviceTensor tensor = random_bytes(1 << 20);
  runtime().hold(0.1, {});
  runtime().start_timer({});
  runtime().read_pass(tensor.view().data, 1 << 20, {});
  runtime().stop_timer({});
  EXPECT_GT(runtime().elapsed_ms(), 0);
}

TEST_P(DeviceRuntime, CarriesOnAfterRunningOutOfMemory) {
  EXPECT_THROW(allocate(int64_t{1} << 50), OutOfMemory);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(allocate(1).get()) % 256, 0);
  EXPECT_EQ(generated(DType::kInt32, 3, {Distribution::Kind::kIds}), Row(3, 0));
}

// The known answers that Random123 publishes for Philox4x32-10.
TEST(Philox, GivesTheKnownAnswers) {
  const auto words = [](const RandomBits& bits) { return std::to_array(bits.word); };
  using Words = std::array<uint32_t, 4>;
  EXPECT_EQ(words(philox(0, 0, 0)), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(words(philox(UINT64_MAX, UINT64_MAX, UINT64_MAX)),
            (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(words(philox(0x299f31d0a4093822, 0x85a308d3243f6a88, 0x0370734413198a2e)),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Philox, UniformsStayBelowOne) {
  EXPECT_EQ(uniform_of(0), 0);
  EXPECT_EQ(uniform_of(UINT64_MAX), 1 - 0x1p-53);
}

}  // namespace
}  // namespace rollmark::test
