#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "bench/worker/evidence.h"
#include "bench/workloads/sampling/statistics.h"
#include "reference/convert.h"
#include "reference/sampling.h"

namespace rollmark::bench {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int64_t kDraws = 16384;
const Leeway kPeer = Leeway::peer(DType::kBFloat16);

std::vector<double> zipf_row(double scale) {
  std::vector<double> row(128);
  for (size_t rank = 0; rank < row.size(); ++rank) {
    row[rank] = reference::round_to(DType::kBFloat16, -scale * std::log1p(rank));
  }
  return row;
}

std::vector<int64_t> draws_of(std::span<const double> row, const SamplingSettings& used, int seed) {
  std::vector<double> weights =
      reference::kept_logp(row, {used.temperature}, {used.top_k, used.top_p, used.min_p});
  for (double& weight : weights) weight = std::exp(weight);
  std::discrete_distribution<int64_t> draw(weights.begin(), weights.end());
  std::mt19937 random(seed);
  std::vector<int64_t> tokens(kDraws);
  for (int64_t& token : tokens) token = draw(random);
  return tokens;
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
  EXPECT_NEAR(allowed.nearest_logp(1, -100), expected, 1e-14);
  EXPECT_NEAR(allowed.nearest_logp(1, 0), expected, 1e-14);
}

TEST(AllowedDraws, ASupportIsTheLikeliestThatAreKeptInOrder) {
  const std::vector<double> row{1, 3, 1, 2, 0};
  const AllowedDraws allowed(row, {.temperature = 1, .top_k = 3, .top_p = 1, .support = 3},
                             Leeway::ours());
  using Ids = std::vector<int64_t>;
  EXPECT_NO_THROW(allowed.check_support(Ids{1, 3, 0}));
  EXPECT_NO_THROW(allowed.check_support_size(4));
  EXPECT_THROW(allowed.check_support_size(3), WrongAnswer);
  for (const Ids& ids : {Ids{1, 3}, Ids{3, 1, 0}, Ids{1, 3, 4}, Ids{1, 3, 3}}) {
    EXPECT_THROW(allowed.check_support(ids), WrongAnswer);
  }
}

TEST(Independence, ShowsRandomNumbersThatAreShared) {
  const SamplingSettings settings{1, 50, 0.9};
  const std::vector<double> row = zipf_row(0.3);
  const AllowedDraws allowed(row, settings, kPeer);
  const std::vector<int64_t> fair = draws_of(row, settings, 0);
  constexpr int64_t kRows = 64;
  // A draw takes the random number `by_call * call + row % period`.
  for (const auto& [by_call, period, words] : {std::tuple(kRows, 1, "rows that are 1 apart"),
                                               {kRows, 32, "rows that are 32 apart"},
                                               {0, kRows, "a row in successive calls"},
                                               {1, kRows, "neighbouring rows"}}) {
    std::vector<int64_t> tokens(2048);
    for (int64_t i = 0; i < std::ssize(tokens); ++i) {
      tokens[i] = fair[i / kRows * by_call + i % kRows % period];
    }
    EXPECT_THAT([&] { check_draws(allowed, tokens, kRows); },
                ThrowsMessage<WrongAnswer>(HasSubstr(words)));
  }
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
      EXPECT_NO_THROW(check_draws(allowed, draws_of(row, settings, seed), kDraws >> seed % 15));
    }
  }
}

TEST(Frequencies, ShowAnArgmaxAnIgnoredTemperatureAndTooNarrowAFilter) {
  const SamplingSettings asked{0.9, 50, 0.9};
  const std::vector<double> row = zipf_row(1.5 * asked.temperature);
  const AllowedDraws allowed(row, asked, kPeer);
  for (const SamplingSettings& used : std::vector<SamplingSettings>{
           {0, 50, 0.9}, {1, 50, 0.9}, {0.9, 10, 0.9}, {0.9, 50, 0.85}, {0.9, 50, 0.9, 0.1}}) {
    EXPECT_THROW(check_draws(allowed, draws_of(row, used, 0), kDraws), WrongAnswer);
  }
}

}  // namespace
}  // namespace rollmark::bench
