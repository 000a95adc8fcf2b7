#pragma once

#include <functional>

#include "kernels/logits.h"
#include "kernels/verdict.h"
#include "rollmark/sample.h"

namespace rollmark::test {

struct Settings {
  double temperature = 1;
  int64_t top_k = 0;
  double top_p = 1;
  double min_p = 0;

  bool operator==(const Settings&) const = default;
};

/// A call of sample, in host values. A list of one setting, seed or offset is passed as a scalar.
struct SampleCall {
  Logits logits;
  std::vector<Settings> settings{Settings{}};
  std::vector<int64_t> words{};  ///< If empty, seeds and offsets decide the draws.
  std::vector<int64_t> seeds{0};
  std::vector<int64_t> offsets{0};  ///< If empty, the call leaves them out.
  std::optional<double> softcap{};
  std::optional<int64_t> vocab_size{};
  OperandStyle style{};
  int threads = 0;
  double scale = 1;
  int64_t max_support = 0;
  int64_t top_n = 0;
};

struct SampleResult {
  std::vector<int64_t> token;
  std::vector<float> logp;
  std::vector<float> unfiltered_logp;
  std::vector<int32_t> support{};
  std::vector<int32_t> support_size{};
  std::vector<int64_t> top_tokens{};
  std::vector<float> top_logp{};
};

/// One id for each row, and its unfiltered log-probability.
struct Scored {
  std::string name;
  std::vector<int64_t> ids;
  std::vector<float> logp;
};

/// What a trainer must agree with: the tokens, then each place of the top n.
std::vector<Scored> scored_ids(const SampleResult& result);

/// Greedy, no filter, each filter alone from its tightest to its loosest, and combinations.
std::vector<Settings> varied_settings();
/// Seeded random words.
std::vector<int64_t> random_words(int64_t count, uint64_t seed = 0);
/// The random word that stands for this uniform number.
int64_t word_for(double uniform);
/// The number that decides a row's draw.
double uniform_for(const SampleCall& call, int64_t row);

std::string describe(const SampleCall& call);
std::string describe(const Settings& settings);

SampleOptions options_of(const SampleCall& call, Operands& operands);
/// What `sampler` writes to the outputs that these options ask for.
SampleResult collect(int64_t rows, const SampleOptions& options,
                     const std::function<void(const SampleOutputs&)>& sampler);

SampleResult run(const SampleCall& call);
SampleResult run(const Logits& logits, const SampleOptions& options, int threads = 0);

/// The call gives the tokens and the bits of `want`, whose rows repeat.
Fault check_bits(const SampleCall& call, const SampleResult& want);

}  // namespace rollmark::test
