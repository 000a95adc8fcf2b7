#include "backends/cpu/logp.h"

#include <cstring>

#include "backends/cpu/pool.h"
#include "backends/cpu/summary.h"

namespace rollmark::cpu {
namespace {

/// Batches of up to this many segments share out their rows' segments among the threads.
constexpr int64_t kMaxSharedSegments = 512;

int threads_for_rows(const LogpInputs& in, int64_t columns, int threads) {
  return threads_for(in.rows * Row::of(in.logits, 0, columns).bytes(), threads);
}

/// Writes a row's outputs, taking its sums from `partial_of(logits, scaling)`.
template <class Function>
void finish_row(const Kernels& kernels, const LogpArgs& args, int64_t index,
                const Function& partial_of) {
  const LogpInputs::Row row = args.in.row(index);
  if (!row.counts) return args.store_skipped(index);
  const Row logits = Row::of(args.in.logits, index, args.in.columns);
  const Partial partial = partial_of(logits, Scaling{row.inverse_temperature, args.in.softcap});
  const float selected =
      row.column < 0 ? kNaN : kernels.capped(logits[row.column], args.in.softcap);
  args.store(index, summary_of(partial, selected, args.entropy != nullptr),
             row.inverse_temperature);
}

void forward_by_segment(const Kernels& kernels, const LogpArgs& args, const Segments& segments,
                        int threads) {
  const LogpInputs& in = args.in;
  std::array<Partial, kMaxSharedSegments> partials;
  parallel_for(in.rows * segments.count, threads, [&](int64_t item) {
    const int64_t index = item / segments.count;
    const LogpInputs::Row row = in.row(index);
    if (!row.counts) return;
    const Row part = segments.of(Row::of(in.logits, index, in.columns), item % segments.count);
    partials[item] = kernels.summarize(part, {row.inverse_temperature, in.softcap},
                                       args.entropy != nullptr, nullptr);
  });
  parallel_for(in.rows, 1, [&](int64_t index) {
    finish_row(kernels, args, index, [&](const Row& /*logits*/, Scaling scaling) {
      return segments.merge(scaling,
                            [&](int64_t i) { return partials[index * segments.count + i]; });
    });
  });
}

void clear(const Row& row) {
  if (row.stride == 1) {
    std::memset(row.data, 0, row.bytes());
    return;
  }
  for (int64_t i = 0; i < row.columns; ++i) std::memset(row.address(i), 0, row.element_bytes());
}

}  // namespace

void logp_forward(const Kernels& kernels, const LogpArgs& args, int threads) {
  const LogpInputs& in = args.in;
  const Segments segments(in.columns);
  threads = threads_for_rows(in, in.columns, threads);
  if (threads > 1 && segments.count > 1 && in.rows * segments.count <= kMaxSharedSegments) {
    return forward_by_segment(kernels, args, segments, threads);
  }
  parallel_for(in.rows, threads, [&](int64_t index) {
    finish_row(kernels, args, index, [&](const Row& logits, Scaling scaling) {
      return summarize_row(kernels, logits, scaling, args.entropy != nullptr);
    });
  });
}

void logp_backward(const Kernels& kernels, const LogpBackwardArgs& args, int threads) {
  const LogpInputs& in = args.in;
  const Segments segments(args.padded_columns);
  threads = threads_for_rows(in, args.padded_columns, threads);
  parallel_for(in.rows * segments.count, threads, [&](int64_t item) {
    const int64_t index = item / segments.count;
    const int64_t segment = item % segments.count;
    const int64_t begin = segment * segments.length;
    const LogpInputs::Row row = in.row(index);
    const Row out = segments.of(Row::of(args.grad_logits, index, args.padded_columns), segment);
    const int64_t counted =
        row.counts ? std::clamp<int64_t>(in.columns - begin, 0, out.columns) : 0;
    if (counted > 0) {
      kernels.gradient(Row::of(in.logits, index, in.columns).part(begin, counted),
                       {row.inverse_temperature, in.softcap},
                       args.terms(index, row.inverse_temperature), row.column - begin,
                       out.part(0, counted));
    }
    if (counted < out.columns) clear(out.part(counted, out.columns));
  });
}

}  // namespace rollmark::cpu
