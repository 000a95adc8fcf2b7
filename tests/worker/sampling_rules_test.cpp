#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "bench/worker/evidence.h"
#include "bench/workloads/sampling/rules.h"
#include "reference/convert.h"
#include "reference/sampling.h"

namespace rollmark::bench {
namespace {

const Leeway kPeer = Leeway::peer(DType::kBFloat16);

std::vector<double> zipf_row(double scale) {
  std::vector<double> row(128);
  for (size_t rank = 0; rank < row.size(); ++rank) {
    row[rank] = reference::round_to(DType::kBFloat16, -scale * std::log1p(rank));
  }
  return row;
}

std::vector<int64_t> counts_of(std::span<const double> row, const SamplingSettings& used,
                               int seed) {
  std::vector<double> weights =
      reference::kept_logp(row, {used.temperature}, {used.top_k, used.top_p, used.min_p});
  for (double& weight : weights) weight = std::exp(weight);
  std::discrete_distribution<size_t> draw(weights.begin(), weights.end());
  std::mt19937 random(seed);
  std::vector<int64_t> counts(row.size());
  for (int i = 0; i < 16384; ++i) ++counts[draw(random)];
  return counts;
}

TEST(AllowedDraws, KeepsTiesAtTheCutAndNothingBelow) {
  const std::vector<double> row{2, 1, 1, 1, 0};
  for (const Leeway& leeway : {Leeway::ours(), kPeer}) {
    const AllowedDraws allowed(row, {1, 2, 1}, leeway);
    EXPECT_TRUE(allowed.allows(1));
    EXPECT_FALSE(allowed.allows(0));
  }
}

TEST(AllowedDraws, HoldsTopPAgainstTheSurvivorsOfTopK) {
  const std::vector<double> row{std::log(0.4), std::log(0.3), std::log(0.2), std::log(0.1)};
  EXPECT_TRUE(AllowedDraws(row, {1, 0, 0.5}, kPeer).allows(row[1]));
  EXPECT_FALSE(AllowedDraws(row, {1, 2, 0.5}, kPeer).allows(row[1]));
}

TEST(AllowedDraws, GivesRoundingLeewayToPeersAlone) {
  const std::vector<double> row{20, 10, 9.9375};
  EXPECT_TRUE(AllowedDraws(row, {1, 2, 1}, kPeer).allows(row[2]));
  EXPECT_FALSE(AllowedDraws(row, {1, 2, 1}, Leeway::ours()).allows(row[2]));
}

TEST(AllowedDraws, PinsOurLogpToTheKeptSet) {
  const std::vector<double> row{2, 1, 1, 1, 0};
  const SamplingSettings settings{0.5, 2, 0.95};
  const double expected = reference::kept_logp(row, {0.5}, {2, 0.95})[1];
  const AllowedDraws allowed(row, settings, Leeway::ours());
  EXPECT_DOUBLE_EQ(allowed.nearest_logp(1, -100), expected);
  EXPECT_DOUBLE_EQ(allowed.nearest_logp(1, 0), expected);
}

TEST(Frequencies, OfACorrectSamplerFit) {
  for (const SamplingSettings& settings : std::vector<SamplingSettings>{{1, 50, 0.9},
                                                                        {0.6, 0, 0.95},
                                                                        {3, 0, 1},
                                                                        {1, 1, 1},
                                                                        {1, 0, 0},
                                                                        {0.7, 0, 1, 0.05},
                                                                        {1, 50, 0.9, 1}}) {
    for (int seed = 0; seed < 20; ++seed) {
      const std::vector<double> row = zipf_row((seed % 2 == 0 ? 1.5 : 0.3) * settings.temperature);
      const AllowedDraws allowed(row, settings, seed < 10 ? Leeway::ours() : kPeer);
      EXPECT_NO_THROW(allowed.check_frequencies(counts_of(row, settings, seed)));
    }
  }
}

TEST(Frequencies, ShowAnArgmaxAnIgnoredTemperatureAndTooNarrowAFilter) {
  const SamplingSettings asked{0.9, 50, 0.9};
  const std::vector<double> row = zipf_row(1.5 * asked.temperature);
  const AllowedDraws allowed(row, asked, kPeer);
  for (const SamplingSettings& used : std::vector<SamplingSettings>{
           {0, 50, 0.9}, {1, 50, 0.9}, {0.9, 10, 0.9}, {0.9, 50, 0.85}, {0.9, 50, 0.9, 0.1}}) {
    EXPECT_THROW(allowed.check_frequencies(counts_of(row, used, 0)), WrongAnswer);
  }
}

}  // namespace
}  // namespace rollmark::bench
