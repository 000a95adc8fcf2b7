#include "backends/cpu/sample.h"

#include <numeric>

#include "backends/cpu/draw.h"
#include "backends/cpu/filters.h"
#include "backends/cpu/split.h"

namespace rollmark::cpu {
namespace {

/// What the first pass learns of a segment.
struct SegmentSummary : Partial {
  Peaks peaks;
};

/// The peaks of all of a row's segments, side by side.
class RowPeaks {
 public:
  explicit RowPeaks(std::span<const SegmentSummary> parts) {
    for (const SegmentSummary& part : parts) {
      std::copy_n(part.peaks.values.data(), part.peaks.count, &values_[count_]);
      count_ += part.peaks.count;
    }
  }

  Row row() { return Row::of(values_.data(), count_); }
  float max() const {
    return std::accumulate(values_.begin(), values_.begin() + count_, -kInfinity, std::ranges::max);
  }

 private:
  std::array<float, Segments::kMaxCount * Peaks::kCapacity> values_;
  int64_t count_ = 0;
};

/// The first pass has weighed each segment, so only one is read again.
Draw draw_unfiltered(const Candidates& row, std::span<const SegmentSummary> parts,
                     double position) {
  std::array<double, Segments::kMaxCount> masses{};
  // A still lighter segment might show no weight at all when it is read again, in float32.
  std::ranges::transform(parts, masses.begin(), [](const SegmentSummary& part) {
    return part.sum < 0x1p-90 ? 0 : part.sum;
  });
  return draw(row, std::span(masses).first(parts.size()), Segments(row.logits.columns).length,
              position);
}

void finish_row(const Kernels& kernels, const SampleArgs& args, int64_t index,
                std::span<SegmentSummary> parts) {
  const SampleRow row = args.row(index);
  if (!row.valid) return args.store_failure(index);
  const Row logits = Row::of(args.logits, index, args.columns);
  const Partial all = merge(parts, row.inverse_temperature);
  RowPeaks peaks(parts);
  const float max = args.softcap == 0 ? all.max : peaks.max();
  if (std::isnan(all.sum) || !std::isfinite(max)) return args.store_failure(index);
  const auto logp_within = [&](const Partial& kept, int64_t token) {
    const float selected = kernels.capped(logits[token], args.softcap);
    return logp_of(summary_of(kept, selected, false), row.inverse_temperature);
  };
  const auto store = [&](int64_t token, const Partial& kept) {
    args.store(index, token, std::min(logp_within(kept, token), 0.0F), logp_within(all, token));
  };

  const Scaling scaling{row.inverse_temperature, args.softcap};
  const float capped_max = kernels.capped(max, args.softcap);
  Filters filters({&kernels, logits, logits.dtype, scaling, max, capped_max}, peaks.row());
  const Candidates& left = filters.left();
  if (row.greedy) {
    const int64_t token = filters.first_largest();
    return args.store(index, token, 0, logp_within(all, token));
  }

  // Under a soft cap the summary also counts logits of -inf, which are never candidates.
  const bool as_summarized = row.top_k == 0 && args.softcap == 0;
  if (as_summarized && row.top_p == 1 && row.min_p == 0) {
    return store(draw_unfiltered(left, parts, args.uniform(index)).column, all);
  }
  if (row.top_k > 0) filters.top_k(row.top_k);
  if (row.top_p < 1) filters.top_p(row.top_p, as_summarized ? all.sum : left.mass(left.logits));
  if (row.min_p > 0) filters.min_p(row.min_p);
  const Draw drawn = draw(left, args.uniform(index));
  store(filters.column(drawn.column), {capped_max, drawn.mass, 0});
}

}  // namespace

void sample_rows(const Kernels& kernels, const SampleArgs& args, int threads) {
  const Segments segments(args.columns);
  const auto summarize = [&](int64_t index, int64_t segment, SegmentSummary& part) {
    const SampleRow row = args.row(index);
    if (!row.valid) return;
    static_cast<Partial&>(part) =
        kernels.summarize(segments.of(Row::of(args.logits, index, args.columns), segment),
                          {row.inverse_temperature, args.softcap}, false, &part.peaks);
  };
  const int64_t bytes = args.rows * Row::of(args.logits, 0, args.columns).bytes();
  reduce_rows<SegmentSummary>(args.rows, segments.count, threads_for(bytes, threads), summarize,
                              [&](int64_t index, std::span<SegmentSummary> parts) {
                                finish_row(kernels, args, index, parts);
                              });
}

void hash_rows(const Kernels& kernels, const RowHashArgs& args, int threads) {
  const auto row = [&](int64_t index) { return Row::of(args.logits, index, args.columns); };
  parallel_for(args.rows, threads_for(args.rows * row(0).bytes(), threads),
               [&](int64_t index) { args.hash[index] = kernels.hash(row(index)); });
}

}  // namespace rollmark::cpu
