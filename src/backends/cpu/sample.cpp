#include "backends/cpu/sample.h"

#include <numeric>

#include "backends/cpu/draw.h"
#include "backends/cpu/filters.h"
#include "backends/cpu/ranking.h"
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

/// A row that can be sampled, after the first pass.
class ScannedRow {
 public:
  ScannedRow(const Kernels& kernels, const SampleArgs& args, int64_t index,
             const SampleRow& settings, const Partial& all, float max)
      : args_(args),
        index_(index),
        settings_(settings),
        all_(all),
        row_{&kernels,
             Row::of(args.logits, index, args.columns),
             args.logits.rows.dtype,
             {settings.inverse_temperature, args.softcap},
             max,
             kernels.capped(max, args.softcap)} {}

  void sample(std::span<const SegmentSummary> parts, const Row& peaks) const {
    Filters filters(row_, peaks);
    filter_and_draw(filters, parts);
    if (args_.ranked.wanted()) list(filters);
  }

 private:
  void filter_and_draw(Filters& filters, std::span<const SegmentSummary> parts) const {
    if (settings_.greedy) {
      const int64_t token = filters.first_largest();
      return args_.store(index_, token, 0, logp_within(all_, row_.logits[token]));
    }
    const Candidates& left = filters.left();
    // Under a soft cap the summary also counts logits of -inf, which are never candidates.
    const bool as_summarized = settings_.top_k == 0 && args_.softcap == 0;
    if (as_summarized && settings_.top_p == 1 && settings_.min_p == 0) {
      return store(draw_unfiltered(left, parts, uniform_).column, all_);
    }
    if (settings_.top_k > 0) filters.top_k(settings_.top_k);
    if (settings_.top_p < 1) {
      filters.top_p(settings_.top_p, as_summarized ? all_.sum : left.mass(left.logits));
    }
    if (settings_.min_p > 0) filters.min_p(settings_.min_p);
    const Draw drawn = draw(left, uniform_);
    store(filters.column(drawn.column), {row_.capped_max, drawn.mass, 0});
  }

  /// Fills the ranked outputs, and draws again if the support cannot hold all that is kept.
  void list(const Filters& filters) const {
    const RankedOutputs& out = args_.ranked;
    const Candidates& left = filters.left();
    const bool from_list = filters.listed() && left.logits.columns >= out.top_n;
    const auto id = [&](int64_t column) {
      return static_cast<int>(from_list ? filters.column(column) : column);
    };
    const Ranking ranking(from_list ? left : row_, std::max(out.max_support, out.top_n));

    for (int place = 0; place < out.top_n; ++place) {
      const Candidate own = place < ranking.size()
                                ? Candidate{ranking[place].logit, id(ranking[place].column)}
                                : masked_candidate(row_.logits, place - ranking.size());
      out.store_top(index_, place, own.column, logp_within(all_, own.logit));
    }
    if (out.max_support == 0) return;

    const int64_t kept = settings_.greedy ? 1 : count_candidates(left);
    out.support_size[index_] = static_cast<int32_t>(kept);
    for (int place = 0; place < out.max_support; ++place) {
      out.support[index_ * out.max_support + place] = place < kept ? id(ranking[place].column) : -1;
    }
    if (kept <= out.max_support) return;
    const Draw drawn = ranking.draw(left, out.max_support, uniform_);
    store(id(drawn.column), {row_.capped_max, drawn.mass, 0});
  }

  float logp_within(const Partial& kept, float logit) const {
    const float selected = row_.kernels->capped(logit, args_.softcap);
    return logp_of(summary_of(kept, selected, false), settings_.inverse_temperature);
  }

  void store(int64_t token, const Partial& kept) const {
    const float logit = row_.logits[token];
    args_.store(index_, token, std::min(logp_within(kept, logit), 0.0F), logp_within(all_, logit));
  }

  const SampleArgs& args_;
  int64_t index_;
  SampleRow settings_;
  Partial all_;
  Candidates row_;
  double uniform_ = args_.uniform(index_);  ///< Read before any token takes its offset's place.
};

void finish_row(const Kernels& kernels, const SampleArgs& args, int64_t index,
                std::span<SegmentSummary> parts) {
  const auto fail = [&] {
    args.store_failure(index);
    args.ranked.store_failure(index);
  };
  const SampleRow row = args.row(index);
  if (!row.valid) return fail();
  const Partial all = merge(parts, row.inverse_temperature);
  RowPeaks peaks(parts);
  const float max = args.softcap == 0 ? all.max : peaks.max();
  if (std::isnan(all.sum) || !std::isfinite(max)) return fail();
  ScannedRow(kernels, args, index, row, all, max).sample(parts, peaks.row());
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
