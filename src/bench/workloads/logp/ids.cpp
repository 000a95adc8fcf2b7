#include "bench/workloads/logp/ids.h"

#include <algorithm>
#include <cmath>

#include "bench/sizes.h"

namespace rollmark::bench {
namespace {

/// Draws ids evenly, or by Zipf's law: id n is about 1 / (n + 1) times as common as id 0.
class IdSource {
 public:
  IdSource(int64_t vocab, bool zipf) : vocab_(vocab), zipf_(zipf) {}

  int64_t next() {
    constexpr int64_t kSteps = int64_t{1} << 52;
    const double uniform = static_cast<double>(Distribution{.bound = kSteps}.id(drawn_++)) / kSteps;
    const auto vocab = static_cast<double>(vocab_);
    const double id = zipf_ ? std::pow(vocab + 1, uniform) - 1 : uniform * vocab;
    return std::min(static_cast<int64_t>(id), vocab_ - 1);
  }

 private:
  int64_t vocab_;
  bool zipf_;
  int64_t drawn_ = 0;
};

}  // namespace

Setting support_setting() {
  return {.name = "support",
          .default_value = 0.0,
          .help = "The ids in a row's support; 0 for none",
          .numbers = Range{0, 1024, Range::Kind::kWhole},
          .is_keyword = false};
}

Setting id_distribution_setting() {
  return {.name = "id_distribution",
          .default_value = "uniform",
          .help = "Of the ids that are scored, and of their supports: uniform or zipf",
          .words = {"uniform", "zipf"},
          .is_keyword = false};
}

int64_t support_of(const Case& of) { return static_cast<int64_t>(number(of, "support")); }

Ids make_ids(const Case& of, int64_t per_row) {
  const int64_t vocab = of.shape.at("vocab");
  const int64_t places = support_of(of);
  const bool zipf = is_set_to(of, "id_distribution", "zipf");
  Ids ids{.token_ids = {"token_ids",
                        DType::kInt64,
                        sizes(of, {"batch", "seq_len"}),
                        {.kind = Distribution::Kind::kIds, .bound = vocab}}};
  if (places > 0) {
    ids.support = Input{"support", DType::kInt32, ids.token_ids.shape, {}, Role::kKeyword};
    ids.support->shape.push_back(places);
  }
  if (per_row > 1) ids.token_ids.shape.push_back(per_row);

  IdSource source(vocab, zipf);
  std::vector<double>& tokens = ids.token_ids.pattern;
  if (!ids.support) {
    if (zipf) tokens.resize(of.tokens() * per_row);
    std::ranges::generate(tokens, [&] { return source.next(); });
    return ids;
  }

  const int64_t filled = std::min(places, vocab);
  std::vector<double>& support = ids.support->pattern;
  support.assign(of.tokens() * places, -1);
  std::vector<int64_t> last_row(vocab, -1);  // In which each id was drawn.
  for (int64_t row = 0; row < of.tokens(); ++row) {
    for (int64_t place = 0; place < filled; ++place) {
      int64_t id = source.next();
      while (last_row[id] == row) id = source.next();
      last_row[id] = row;
      support[row * places + place] = static_cast<double>(id);
    }
    for (int64_t k = 0; k < per_row; ++k) {
      tokens.push_back(support[row * places + (row + k) % filled]);
    }
  }
  ids.distinct = vocab - std::ranges::count(last_row, -1);
  return ids;
}

std::vector<int64_t> ids_in(const Reader& support, int64_t row) {
  std::vector<int64_t> ids;
  for (const double id : support.line(row)) {
    if (id >= 0) ids.push_back(static_cast<int64_t>(id));
  }
  return ids;
}

}  // namespace rollmark::bench
