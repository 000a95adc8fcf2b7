#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "backends/common/portable.h"
#include "kernels/logits.h"
#include "reference/convert.h"
#include "reference/sampling.h"

// Every other test trusts the reference, so here it meets values that are known without it.
namespace rollmark::test {
namespace {

using reference::round_to;

std::vector<int64_t> kept(const Row& row, const reference::Filters& filters,
                          const reference::Scaling& scaling = {}) {
  const Row logp = reference::kept_logp(row, scaling, filters);
  std::vector<int64_t> columns;
  for (int64_t i = 0; i < std::ssize(row); ++i) {
    if (logp[i] > -kInf) columns.push_back(i);
  }
  return columns;
}

TEST(Reference, DecodesAndEncodesEvery16BitValue) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    for (int pattern = 0; pattern <= UINT16_MAX; ++pattern) {
      const auto bits = static_cast<uint16_t>(pattern);
      const double value = reference::load(&bits, dtype, 0);
      const float want =
          dtype == DType::kFloat16 ? float16_to_float(bits) : bfloat16_to_float(bits);
      uint16_t again = 0;
      reference::store(&again, dtype, 0, value);
      ASSERT_TRUE(std::isnan(want) ? std::isnan(round_to(dtype, value))
                                   : value == want && again == bits)
          << to_string(dtype) << " " << bits;
    }
  }
}

TEST(Reference, RoundsOnceToNearestEven) {
  EXPECT_EQ(round_to(DType::kBFloat16, 1 + 0x1p-8), 1);
  EXPECT_EQ(round_to(DType::kBFloat16, 1 + 3 * 0x1p-8), 1 + 0x1p-6);
  EXPECT_EQ(round_to(DType::kBFloat16, 1 + 0x1p-8 + 0x1p-40), 1 + 0x1p-7);
  EXPECT_EQ(round_to(DType::kBFloat16, -1e300), -kInf);
  EXPECT_EQ(round_to(DType::kFloat16, 65519.9), 65504);
  EXPECT_EQ(round_to(DType::kFloat16, 65520), kInf);
  EXPECT_EQ(round_to(DType::kFloat16, 0x1p-25), 0);
  EXPECT_EQ(round_to(DType::kFloat16, 3 * 0x1p-25), 0x1p-23);
}

TEST(Reference, LogpAndEntropy) {
  const Row row{2 * std::log(3), 0, -kInf};
  const reference::RowLogp result = reference::selected_logp(row, 1, {.temperature = 2});
  EXPECT_DOUBLE_EQ(result.logp, std::log(0.25));
  EXPECT_DOUBLE_EQ(result.entropy, -0.25 * std::log(0.25) - 0.75 * std::log(0.75));
  EXPECT_TRUE(std::isnan(reference::selected_logp(row, 3).logp));
  // The cap comes before the temperature, and takes -inf to -cap.
  EXPECT_DOUBLE_EQ(reference::selected_logp(Row{0, -kInf}, 0, {2, 3}).logp,
                   -std::log(1 + std::exp(-1.5)));
}

TEST(Reference, GradientMatchesFiniteDifferences) {
  const Row row{0.3, -1.2, 2.5, -kInf, 0.9};
  const reference::Upstream upstream{1.5, -0.7};
  for (const reference::Scaling scaling : {reference::Scaling{}, reference::Scaling{0.6, 2}}) {
    const Row gradient = reference::logit_gradient(row, 1, upstream, scaling);
    for (size_t i = 0; i < row.size(); ++i) {
      const auto loss = [&](double step) {
        Row moved = row;
        moved[i] += step;
        const reference::RowLogp result = reference::selected_logp(moved, 1, scaling);
        return upstream.logp * result.logp + upstream.entropy * result.entropy;
      };
      EXPECT_NEAR(gradient[i], (loss(1e-5) - loss(-1e-5)) / 2e-5, 1e-8) << "column " << i;
    }
  }
}

TEST(Reference, KeptSetsFollowTheTieRules) {
  using Columns = std::vector<int64_t>;
  const Row row{1, 2, -kInf, 1, 2, 0};
  EXPECT_EQ(kept(row, {.top_k = 1}), (Columns{1, 4}));
  EXPECT_EQ(kept(row, {.top_k = 3}), (Columns{0, 1, 3, 4}));
  EXPECT_EQ(kept(row, {.top_p = 0}), (Columns{1, 4}));
  // The two largest hold 0.697 of the whole, and 0.731 of the top four.
  EXPECT_EQ(kept(row, {.top_p = 0.71}), (Columns{0, 1, 3, 4}));
  EXPECT_EQ(kept(row, {.top_k = 4, .top_p = 0.71}), (Columns{1, 4}));
  EXPECT_EQ(kept(row, {.min_p = 0.36}), (Columns{0, 1, 3, 4}));
  EXPECT_EQ(kept(row, {.min_p = 0.37}), (Columns{1, 4}));
  EXPECT_EQ(kept(row, {}, {.softcap = 1}), (Columns{0, 1, 3, 4, 5}));
  EXPECT_EQ(kept(row, {}, {.temperature = 0}), (Columns{1}));
  EXPECT_DOUBLE_EQ(reference::kept_logp(row, {}, {.top_k = 2})[4], -std::numbers::ln2);
}

TEST(Reference, RowsThatCannotBeSampledAreNaN) {
  for (const Row& row : {Row{-kInf, -kInf}, Row{0, kInf}, Row{0, kNotANumber}}) {
    EXPECT_TRUE(std::isnan(reference::kept_logp(row, {.softcap = 30}, {})[0]));
  }
}

}  // namespace
}  // namespace rollmark::test
