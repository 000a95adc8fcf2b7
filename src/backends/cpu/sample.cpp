#include "backends/cpu/sample.h"

#include <numeric>
#include <span>

#include "backends/cpu/pool.h"
#include "backends/cpu/summary.h"
#include "backends/cpu/threshold.h"

namespace rollmark::cpu {
namespace {

/// The first candidates of a row in their order, copied out so that later passes are short.
struct Shortlist {
  static constexpr int64_t kCapacity = 1024;
  static constexpr int64_t kStep = 1024;

  std::array<float, kCapacity + kStep + kMaxBlock> values;
  std::array<int32_t, kCapacity + kStep + kMaxBlock> columns;
  int64_t count = 0;

  /// Stops once it holds more than `limit`, and says whether it reached the end of the row.
  bool fill(const Candidates& from, int64_t limit = kCapacity) {
    count = 0;
    for (int64_t begin = 0; begin < from.logits.columns; begin += kStep) {
      if (count > limit) return false;
      int64_t added = from.kernels->collect(from.logits.part(begin, kStep), from.floor, from.max,
                                            &values[count], &columns[count]);
      for (; added > 0; --added) columns[count++] += static_cast<int32_t>(begin);
    }
    return true;
  }
};

struct Draw {
  int64_t column;
  double mass;  ///< Of all candidates.
};

/// The first share at which the running sum passes `position` times the total. Leaves in
/// `position` how far into that share this happens, again from 0 to 1.
int64_t pick(std::span<const double> shares, double total, double& position) {
  double rest = position * total;
  int64_t last = 0;
  for (int64_t i = 0; i < std::ssize(shares); ++i) {
    if (shares[i] == 0) continue;
    if (rest < shares[i]) {
      position = rest / shares[i];
      return i;
    }
    rest -= shares[i];
    last = i;
  }
  position = 1;  // Rounding carried it past the end.
  return last;
}

/// Narrows the row to one of up to 16 parts, that part likewise, and so on down to a column. Each
/// step divides by its own total in double, so a tiny weight is not lost beside a large one.
Draw draw(const Candidates& candidates, double position) {
  constexpr int64_t kParts = 16;
  std::array<double, kMaxBlock> shares{};
  Draw result{0, 0};
  Row range = candidates.logits;
  do {
    const int64_t length =
        range.columns <= kMaxBlock ? 1 : ceil_div(range.columns, kParts * kMaxBlock) * kMaxBlock;
    const std::span parts(shares.data(), ceil_div(range.columns, length));
    if (length == 1) {
      std::array<float, size_t{2} * kMaxBlock> weights{};
      candidates.weigh(range, weights.data());
      std::copy_n(weights.begin(), parts.size(), parts.begin());
    } else {
      for (int64_t i = 0; i < std::ssize(parts); ++i) {
        parts[i] = candidates.mass(range.part(i * length, length));
      }
    }
    const double total = std::accumulate(parts.begin(), parts.end(), 0.0);
    if (result.mass == 0) result.mass = total;
    const int64_t begin = pick(parts, total, position) * length;
    result.column += begin;
    range = range.part(begin, length);
  } while (range.columns > 1);
  return result;
}

/// Returns whether the candidates now stand in the shortlist.
bool apply_top_k(Candidates& candidates, int64_t k, Peaks& peaks, Shortlist& shortlist) {
  const auto try_to_list = [&] {
    if (k > Shortlist::kCapacity || !shortlist.fill(candidates)) return false;
    candidates.logits = Row::of(shortlist.values.data(), shortlist.count);
    return true;
  };
  bool listed = false;
  if (k <= peaks.count) {
    // Each peak is a logit of its own, so the k-th largest peak is at most the k-th largest logit,
    // and usually has few more than k logits above it.
    Candidates highest = candidates;
    highest.logits = Row::of(peaks.values.data(), peaks.count);
    candidates.floor = threshold_by_count(highest, k);
    listed = try_to_list();
  }
  candidates.floor = threshold_by_count(candidates, k);
  return listed || try_to_list();
}

void apply_min_p(Candidates& candidates, float min_p) {
  const Scaling& scaling = candidates.scaling;
  candidates.floor = std::max(
      candidates.floor,
      lowest_logit_with_share(min_p, candidates.max, scaling.inverse_temperature, scaling.softcap));
}

void apply_top_p(Candidates& candidates, float top_p, double mass) {
  const double dropped = (1.0 - top_p) * mass;
  // Logits this light hold only a sliver of the dropped mass between them, so none of them stays.
  const double too_light = dropped / 4 / static_cast<double>(candidates.logits.columns);
  apply_min_p(candidates, static_cast<float>(too_light));
  candidates.floor = threshold_by_mass(candidates, top_p * mass, dropped);
}

void sample_row(const Kernels& kernels, const SampleArgs& args, int64_t index) {
  const SampleRow row = args.row(index);
  if (!row.valid) return args.store_failure(index);
  const Row logits = Row::of(args.logits, index, args.columns);
  const Scaling scaling{row.inverse_temperature, args.softcap};

  Peaks peaks;
  const Partial all = summarize_row(kernels, logits, scaling, false, &peaks);
  const float max = *std::max_element(peaks.values.begin(), peaks.values.begin() + peaks.count);
  if (std::isnan(all.sum) || !std::isfinite(max)) return args.store_failure(index);
  const auto logp_within = [&](const Partial& kept, int64_t token) {
    const float selected = kernels.capped(logits[token], args.softcap);
    return logp_of(summary_of(kept, selected, false), row.inverse_temperature);
  };

  Candidates candidates{&kernels, logits, logits.dtype,
                        scaling,  max,    kernels.capped(max, args.softcap)};
  Shortlist shortlist;
  if (row.greedy) {
    candidates.floor = max;
    shortlist.fill(candidates, 0);
    return args.store(index, shortlist.columns[0], 0, logp_within(all, shortlist.columns[0]));
  }

  const bool listed = row.top_k > 0 && apply_top_k(candidates, row.top_k, peaks, shortlist);
  // Under a soft cap the summary also counts logits of -inf, which are never candidates.
  const bool as_summarized = row.top_k == 0 && args.softcap == 0;
  if (row.top_p < 1) {
    apply_top_p(candidates, row.top_p,
                as_summarized ? all.sum : candidates.mass(candidates.logits));
  }
  apply_min_p(candidates, row.min_p);

  const Draw drawn = draw(candidates, args.uniform(index));
  const int64_t token = listed ? shortlist.columns[drawn.column] : drawn.column;
  const bool unfiltered = as_summarized && row.top_p == 1 && row.min_p == 0;
  const Partial kept = unfiltered ? all : Partial{candidates.capped_max, drawn.mass};
  args.store(index, token, std::min(logp_within(kept, token), 0.0F), logp_within(all, token));
}

}  // namespace

void sample_rows(const Kernels& kernels, const SampleArgs& args, int threads) {
  const int64_t bytes = args.rows * Row::of(args.logits, 0, args.columns).bytes();
  parallel_for(args.rows, threads_for(bytes, threads),
               [&](int64_t index) { sample_row(kernels, args, index); });
}

}  // namespace rollmark::cpu
