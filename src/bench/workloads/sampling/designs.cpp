#include "bench/workloads/sampling/designs.h"

#include <algorithm>
#include <cmath>

#include "backends/common/distribution.h"

namespace rollmark::bench {
namespace {

constexpr int64_t kBulkLevels = 61;  // A prime, so that no stride of a kernel sees only some.

/// Zipf's law among the spikes, of which the two largest are in the last and the first column.
Design zipf(int64_t vocab, int64_t spikes, double top, double slope, const Distribution& places) {
  Design design;
  for (int64_t rank = 0; rank < spikes; ++rank) {
    int64_t id = rank < 2 ? vocab - 1 : places.id(rank);
    while (design.spikes.contains(id)) id = (id + 1) % vocab;
    design.spikes[id] = top - slope * std::log1p(rank);
  }
  return design;
}

}  // namespace

std::vector<double> Design::row(int64_t vocab) const {
  std::vector<double> logits(vocab);
  for (int64_t id = 0; id < vocab; ++id) logits[id] = bulk[id % std::ssize(bulk)];
  for (const auto& [id, logit] : spikes) logits[id] = logit;
  return logits;
}

std::vector<Design> certain_designs(int64_t vocab, double unit) {
  const auto led_by = [&](const char* about, int64_t id, double level) {
    return Design{about, {level * unit, (level - 2) * unit}, {{id, (level + 64) * unit}}};
  };
  return {led_by("one token that has all the probability", vocab / 2, -40),
          led_by("its likeliest token in the last column", vocab - 1, -40),
          led_by("its likeliest token in the first column", 0, -40),
          led_by("large logits", vocab / 3, 128),
          led_by("very negative logits", vocab * 2 / 3, -192)};
}

std::vector<Design> random_designs(int64_t vocab, double unit, int64_t top_k, uint64_t seed) {
  const int64_t spikes = std::min(std::clamp<int64_t>(2 * top_k, 128, 2048), vocab);
  const Distribution places{.seed = seed, .bound = vocab};
  Design gentle = zipf(vocab, spikes, 2.5 * unit, 0.3 * unit, places);
  for (int64_t level = 0; level < kBulkLevels; ++level) {
    gentle.bulk.push_back(-0.3 * unit * std::log1p(level));
  }
  Design steep = zipf(vocab, spikes, 0, 1.5 * unit, places);
  steep.bulk = {-24 * unit};
  return {gentle, steep};
}

}  // namespace rollmark::bench
