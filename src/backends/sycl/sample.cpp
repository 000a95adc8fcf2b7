// Every filter keeps the logits from some value up. The sampler finds that threshold, and then
// draws.
#include "backends/sycl/kernels.h"
#include "backends/sycl/softmax.h"
#include "backends/sycl/threshold.h"

namespace rollmark::xpu {
namespace {

struct Draw {
  int column;  ///< -1 in all threads but one.
  float kept_sum;
};

/// The steps after the scan, on a row whose largest logit is finite.
template <class T>
class Sampler {
 public:
  Sampler(const Block& block, const Row<T>& row, const Softmax& softmax, const Sums& total)
      : block_(block), row_(row), softmax_(softmax), total_(total) {}

  /// `own_max` is of the columns that this thread scanned.
  float threshold_for(const SampleRow& settings, float own_max) const {
    if (settings.greedy) return total_.max;
    const float by_k =
        settings.top_k > 0 ? top_k_threshold(settings.top_k, own_max) : -kLargestFloat;
    const float threshold = sycl::fmax(by_k, lowest_with_share(settings.min_p));
    if (settings.top_p == 1) return threshold;
    // Under a soft cap the scan's sum holds logits of -inf, which are never kept.
    const bool keeps_all = settings.top_k == 0 && softmax_.softcap == 0;
    return top_p_threshold(settings.top_p, keeps_all ? total_.sum : block_.sum(span_weight(by_k)),
                           threshold);
  }

  /// Inverse CDF in column order: first a span, then a thread's piece of it, then a column.
  Draw draw(float threshold, double uniform) const {
    const double own_span = span_weight(threshold);
    const double kept = block_.sum(own_span);
    const Choice<double> span = block_.pick(own_span, uniform * kept);

    const int each = static_cast<int>(ceil_div(span_columns(), kThreads));
    const int first = span.index * span_columns() + block_.thread() * each;
    const int end = sycl::min(first + each, (span.index + 1) * span_columns());
    double own = 0;
    for (int column = first; column < end; ++column) own += weight(row_[column], threshold);
    const Choice<double> piece = block_.pick(own, span.rest);

    Draw drawn{-1, static_cast<float>(kept)};
    if (piece.index != block_.thread()) return drawn;
    double before = 0;
    for (int column = first; column < end && before <= piece.rest; ++column) {
      const float next = weight(row_[column], threshold);
      if (next > 0) drawn.column = column;
      before += next;
    }
    return drawn;
  }

 private:
  static constexpr int kSize = Row<T>::kSize;

  float weight(float logit, float threshold) const {
    return logit >= threshold ? softmax_.weight(logit, origin_) : 0;
  }

  float lowest_with_share(float share) const {
    return lowest_logit_with_share(share, total_.max, softmax_.inverse_temperature,
                                   softmax_.softcap);
  }

  float top_k_threshold(int64_t k, float own_max) const {
    // At least k logits reach the k-th largest of the threads' maxima, and usually few more.
    float threshold = -kLargestFloat;
    if (k <= kThreads) {
      block_.local.by_thread[block_.thread()] = to_word(own_max);
      block_.sync();
      int reaching = 0;
#pragma unroll 4
      for (const uint64_t other : block_.local.by_thread) {
        reaching += from_word<float>(other) >= own_max;
      }
      threshold = block_.reduce(reaching >= k ? sycl::fmax(own_max, threshold) : threshold,
                                sycl::maximum<float>());
    }
    return lowest_within(block_, row_, threshold, total_.max, k - 1,
                         [](float) { return uint64_t{1}; });
  }

  float top_p_threshold(float p, double sum, float threshold) const {
    // Tokens that are each under (1 - p) / V of the mass cannot together reach 1 - p.
    const float negligible = 0.99F * (1 - p) * static_cast<float>(sum) / row_.columns;
    // Fixed point. A power of two rounds nothing, so a token with exactly p above it is dropped.
    // It is made of bits, since Intel's CPU runtime has no 32-lane ilogb or ldexp under AVX2.
    const int exponent = (sycl::bit_cast<int>(static_cast<float>(sum)) >> 23) - 127;
    const auto unit = sycl::bit_cast<float>((60 - exponent + 127) << 23);
    const auto limit = static_cast<uint64_t>(sycl::ceil(p * sum * unit));
    return lowest_within(block_, row_, sycl::fmax(threshold, lowest_with_share(negligible)),
                         total_.max, limit > 0 ? limit - 1 : 0, [&](float logit) {
                           return static_cast<uint64_t>(softmax_.weight(logit, origin_) * unit);
                         });
  }

  /// A row is cut into at most kThreads spans, each a whole number of a sub-group's loads.
  int span_columns() const {
    const int step = block_.lanes * kSize;
    return static_cast<int>(ceil_div(row_.columns, kThreads * step)) * step;
  }

  /// The weight from `threshold` up in the span that has this thread's number.
  double span_weight(float threshold) const {
    const int columns = span_columns();
    const auto spans = static_cast<int>(ceil_div(row_.columns, columns));
    for (int span = block_.sub_group(); span < spans; span += block_.sub_groups()) {
      double sum = 0;
      for (int offset = 0; offset < columns; offset += block_.lanes * kSize) {
        const auto logits = row_.load(span * columns + offset + block_.lane() * kSize);
#pragma unroll
        for (const float logit : logits) sum += weight(logit, threshold);
      }
      sum = block_.over_lanes(sum, sycl::plus<double>());
      if (block_.lane() == 0) block_.local.spans[span] = sum;
    }
    block_.sync();
    return block_.thread() < spans ? block_.local.spans[block_.thread()] : 0;
  }

  Block block_;
  Row<T> row_;
  Softmax softmax_;
  Sums total_;
  float origin_ = softmax_.origin(total_.max);
};

template <class T>
void sample_row(const Block& block, const SampleArgs& args, int64_t index) {
  const SampleRow settings = args.row(index);
  const Row<T> row(args.logits, index, args.columns);
  const Softmax softmax{settings.inverse_temperature, args.softcap};
  const Sums own = scan(block, row, softmax);
  const Sums total = merge(block, own, softmax);
  if (!settings.valid || !sycl::isfinite(total.max) || sycl::isnan(total.sum)) {
    if (block.thread() == 0) args.store_failure(index);
    return;
  }

  const Sampler<T> sampler(block, row, softmax, total);
  const float threshold = sampler.threshold_for(settings, own.max);
  const Draw drawn = sampler.draw(threshold, settings.greedy ? 0 : args.uniform(index));
  if (drawn.column < 0) return;

  RowSummary summary = total.summary(row[drawn.column], softmax);
  const float unfiltered = logp_of(summary, settings.inverse_temperature);
  if (threshold > -kLargestFloat || args.softcap > 0) summary.sum = drawn.kept_sum;
  const float kept = settings.greedy ? 0 : logp_of(summary, settings.inverse_temperature);
  args.store(index, drawn.column, kept, unfiltered);
}

template <class T>
void hash_row(const Block& block, const RowHashArgs& args, int64_t index) {
  const Row<T> row(args.logits, index, args.columns);
  uint32_t own = 0;
  row.for_each_vector(block, [&](int first, const typename Row<T>::Vector& logits) {
#pragma unroll
    for (int i = 0; i < Row<T>::kSize; ++i) own += hash_term(logits[i], first + i);
  });
  const uint32_t hash = block.sum(own);
  if (block.thread() == 0) args.hash[index] = hash;
}

}  // namespace

void hash_rows(const RowHashArgs& args, const Stream& stream) {
  with_element_type(args.logits.rows.dtype, [&]<class T>(T) {
    launch(stream, args.rows,
           [args](const Block& block, int64_t row) { hash_row<T>(block, args, row); });
  });
}

void sample(const SampleArgs& args, const Stream& stream) {
  with_element_type(args.logits.rows.dtype, [&]<class T>(T) {
    launch(stream, args.rows,
           [args](const Block& block, int64_t row) { sample_row<T>(block, args, row); });
  });
}

}  // namespace rollmark::xpu
