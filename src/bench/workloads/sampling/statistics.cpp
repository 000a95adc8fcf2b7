#include "bench/workloads/sampling/statistics.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "bench/worker/evidence.h"

namespace rollmark::bench {
namespace {

constexpr double kFalseAlarmRate = 1e-9;
constexpr double kMostPairings = 100;

// Some tokens: how often they were drawn, and the least and the most weight that they may have.
struct Tally {
  double drawn = 0;
  double least = 0;
  double most = 0;

  void add(const Tally& other) {
    drawn += other.drawn;
    least += other.least;
    most += other.most;
  }

  // Bounds on their probability. Subtraction may leave the others a weight just under 0.
  double lowest(const Tally& all) const {
    return least == 0 ? 0 : least / (least + std::max(all.most - most, 0.0));
  }
  double highest(const Tally& all) const {
    return most == 0 ? 0 : most / (most + std::max(all.least - least, 0.0));
  }
};

struct Token {
  int64_t id;
  double logit;
  Tally tally;
};

// By Chernoff's bound, n draws stray this far with a chance below exp(-n * divergence).
double divergence(double frequency, double probability) {
  const auto term = [](double f, double p) { return f == 0 ? 0 : f * std::log(f / p); };
  return term(frequency, probability) + term(1 - frequency, 1 - probability);
}

// Two independent draws are equal no more often than the likeliest token is drawn. That bounds
// the matches among pairs of which no two share a draw.
void check_independence(std::span<const int64_t> tokens, int64_t rows, double likeliest,
                        double most_surprise) {
  const int64_t calls = std::ssize(tokens) / rows;
  const auto test = [&](int64_t later_call, int64_t later_row, const std::string& fault) {
    double pairs = 0;
    double equal = 0;
    for (int64_t call = 0; call + later_call < calls; call += 1 + later_call) {
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t other = row + later_row;
        if (other < 0 || other >= rows || (later_call == 0 && row / later_row % 2 == 1)) continue;
        ++pairs;
        if (tokens[call * rows + row] == tokens[(call + later_call) * rows + other]) ++equal;
      }
    }
    if (equal <= likeliest * pairs) return;
    if (pairs * divergence(equal / pairs, likeliest) <= most_surprise) return;
    throw WrongAnswer(
        fmt::format("{}: {} of {} such pairs are equal, where at most {:.3g} should be", fault,
                    equal, pairs, likeliest * pairs));
  };
  for (int64_t apart = 1; apart < rows; apart *= 2) {
    test(0, apart, fmt::format("does not draw independently for rows that are {} apart", apart));
  }
  test(1, 0, "does not draw independently for a row in successive calls");
  for (const int64_t step : {-1, 1}) {
    test(1, step, "does not draw independently for neighbouring rows in successive calls");
  }
}

}  // namespace

void check_draws(const AllowedDraws& allowed, std::span<const int64_t> tokens, int64_t rows) {
  const std::span<const double> logits = allowed.logits();
  std::vector<double> counts(logits.size());
  for (const int64_t token : tokens) {
    allowed.check_token(token);
    ++counts[token];
  }
  std::vector<Token> by_id;
  Tally all;
  for (int64_t id = 0; id < std::ssize(logits); ++id) {
    const double logit = logits[id];
    if (!allowed.allows(logit)) continue;
    by_id.push_back(
        {id, logit, {counts[id], allowed.least_weight(logit), allowed.most_weight(logit)}});
    all.add(by_id.back().tally);
  }
  std::vector<Token> by_rank = by_id;
  std::ranges::stable_sort(by_rank, std::greater{}, &Token::logit);

  // Three sets for each token are tested, on both sides.
  const double tests = 6 * static_cast<double>(by_id.size()) + kMostPairings;
  const double most_surprise = std::log(tests / kFalseAlarmRate);
  const auto test = [&](const Tally& part, std::string_view what, int64_t number) {
    const double frequency = part.drawn / all.drawn;
    const double probability = std::min(std::max(frequency, part.lowest(all)), part.highest(all));
    if (all.drawn * divergence(frequency, probability) <= most_surprise) return;
    throw WrongAnswer(fmt::format(
        "draws with the wrong frequencies: on a row of {} logits, {} {} took {:.3g} of {} draws, "
        "where the probability is at {} {:.3g}",
        logits.size(), what, number, frequency, all.drawn,
        frequency > probability ? "most" : "least", probability));
  };

  // Draws that crowd onto a few tokens also repeat, but are better named by their frequencies.
  double highest = std::ranges::max(counts) / all.drawn;
  for (const Token& token : by_id) highest = std::max(highest, token.tally.highest(all));
  check_independence(tokens, rows, highest, most_surprise);

  Tally likeliest;
  for (int64_t rank = 0; rank < std::ssize(by_rank); ++rank) {
    likeliest.add(by_rank[rank].tally);
    test(by_rank[rank].tally, "the token of rank", rank + 1);
    test(likeliest, "the tokens down to rank", rank + 1);
  }
  Tally first;
  for (const Token& token : by_id) {
    first.add(token.tally);
    test(first, "the tokens up to id", token.id);
  }
}

}  // namespace rollmark::bench
