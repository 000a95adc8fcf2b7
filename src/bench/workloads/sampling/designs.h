// Rows of logits that are made to expose a sampler's bugs.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace rollmark::bench {

/// It has few values of its own, so that it is cheap to write into a head's weight.
struct Design {
  std::string about;                 ///< For a message: "a row with ...".
  std::vector<double> bulk;          ///< Repeated along the row.
  std::map<int64_t, double> spikes;  ///< The columns that differ from it.

  std::vector<double> row(int64_t vocab) const;
};

/// Rows in which one token has all the probability. `unit` is the difference of logits that makes a
/// token e times as likely.
std::vector<Design> certain_designs(int64_t vocab, double unit);

/// Rows to draw from many times: a gentle one, whose tail counts and of which any filter keeps
/// several tokens; and a steep one, which shows a wrong temperature or a lost first or last column.
std::vector<Design> random_designs(int64_t vocab, double unit, int64_t top_k, uint64_t seed);

}  // namespace rollmark::bench
