#include "backends/cpu/logp.h"

#include <cstring>

#include "backends/cpu/split.h"

namespace rollmark::cpu {
namespace {

int threads_for_rows(const LogpInputs& in, int64_t columns, int threads) {
  return threads_for(in.rows * Row::of(in.logits, 0, columns).bytes(), threads);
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
  const bool with_entropy = args.entropy != nullptr;
  const auto summarize = [&](int64_t index, int64_t segment, Partial& part) {
    const LogpInputs::Row row = in.row(index);
    if (!row.counts) return;
    part = kernels.summarize(segments.of(Row::of(in.logits, index, in.columns), segment),
                             {row.inverse_temperature, in.softcap}, with_entropy, nullptr);
  };
  const auto finish = [&](int64_t index, std::span<Partial> parts) {
    const LogpInputs::Row row = in.row(index);
    if (!row.counts) return args.store_skipped(index);
    const Row logits = Row::of(in.logits, index, in.columns);
    const float selected = row.column < 0 ? kNaN : kernels.capped(logits[row.column], in.softcap);
    args.store(index, summary_of(merge(parts, row.inverse_temperature), selected, with_entropy),
               row.inverse_temperature);
  };
  reduce_rows<Partial>(in.rows, segments.count, threads_for_rows(in, in.columns, threads),
                       summarize, finish);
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
        args.contributes(index) ? std::clamp<int64_t>(in.columns - begin, 0, out.columns) : 0;
    if (counted > 0) {
      kernels.gradient(Row::of(in.logits, index, in.columns).part(begin, counted),
                       {row.inverse_temperature, in.softcap},
                       args.terms(index, row.inverse_temperature), row.column - begin,
                       out.part(0, counted));
    }
    if (counted < out.columns) clear(out.part(counted, out.columns));
  });
}

void statistics(const Kernels& kernels, const StatisticsArgs& args, int threads) {
  const LogpInputs& in = args.in;
  const Segments segments(in.columns);
  const auto summarize = [&](int64_t index, int64_t segment, RowStatistics& part) {
    const LogpInputs::Row row = in.row(index);
    if (!row.counts) return;
    part = kernels.statistics(segments.of(Row::of(in.logits, index, in.columns), segment),
                              {row.inverse_temperature, in.softcap}, args.share());
    if (part.top_column >= 0) part.top_column += static_cast<int>(segment * segments.length);
  };
  const auto finish = [&](int64_t index, std::span<RowStatistics> parts) {
    const LogpInputs::Row row = in.row(index);
    if (!row.counts) return args.out.store_skipped(index);
    RowStatistics all;
    for (const RowStatistics& part : parts) all.add(part, row.inverse_temperature);
    args.store(index, all, row.inverse_temperature);
  };
  reduce_rows<RowStatistics>(in.rows, segments.count, threads_for_rows(in, in.columns, threads),
                             summarize, finish);
}

}  // namespace rollmark::cpu
