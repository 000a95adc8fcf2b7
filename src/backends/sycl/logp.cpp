#include "backends/sycl/kernels.h"
#include "backends/sycl/softmax.h"

namespace rollmark::xpu {
namespace {

template <class T>
void forward(const Block& block, const LogpArgs& args, int64_t index) {
  const LogpInputs::Row settings = args.in.row(index);
  if (!settings.counts) {
    if (block.thread() == 0) args.store_skipped(index);
    return;
  }
  const Row<T> row(args.in.logits, index, args.in.columns);
  const Softmax softmax{settings.inverse_temperature, args.in.softcap};
  Sums total = merge(block, scan(block, row, softmax), softmax);
  if (block.thread() > 0) return;
  if (args.entropy == nullptr) total.weighted = 0;
  const float selected = settings.column >= 0 ? row[static_cast<int>(settings.column)] : kNaN;
  args.store(index, total.summary(selected, softmax), settings.inverse_temperature);
}

float gradient(float logit, bool selected, const Softmax& softmax,
               const LogpBackwardArgs::Terms& terms) {
  const float log_weight = softmax.log_weight(logit, terms.max);
  const float factor = sycl::fma(log_weight, terms.slope, terms.constant);
  const float by_capped = sycl::fma(sycl::exp(log_weight), factor, selected ? terms.selected : 0);
  if (softmax.softcap == 0) return by_capped;
  const float tanh = sycl::tanh(logit / softmax.softcap);
  return by_capped * sycl::fma(-tanh, tanh, 1.0F);
}

template <class T>
constexpr int kBackwardColumns = 4 * kThreads* Row<T>::kSize;

// A thread writes the very columns that it has read, so the gradient may replace the logits.
template <class T>
void backward(const Block& block, const LogpBackwardArgs& args, int64_t index, int start) {
  constexpr int kSize = Row<T>::kSize;
  const LogpInputs::Row settings = args.in.row(index);
  const Softmax softmax{settings.inverse_temperature, args.in.softcap};
  const LogpBackwardArgs::Terms terms = args.terms(index, settings.inverse_temperature);
  const Row<T> logits(args.in.logits, index, args.contributes(index) ? args.in.columns : 0);
  const Row<T> out(args.grad_logits, index, args.padded_columns);

  const int end = sycl::min(start + kBackwardColumns<T>, out.columns);
  for (int first = start + block.thread() * kSize; first < end; first += kThreads * kSize) {
    typename Row<T>::Vector values = logits.load(first);
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      const float value = gradient(values[i], first + i == settings.column, softmax, terms);
      values[i] = first + i < logits.columns ? value : 0;
    }
    out.store(first, values);
  }
}

}  // namespace

void selected_logp(const LogpArgs& args, const Stream& stream) {
  with_element_type(args.in.logits.rows.dtype, [&]<class T>(T) {
    launch(stream, args.in.rows,
           [args](const Block& block, int64_t row) { forward<T>(block, args, row); });
  });
}

void selected_logp_backward(const LogpBackwardArgs& args, const Stream& stream) {
  with_element_type(args.in.logits.rows.dtype, [&]<class T>(T) {
    const int64_t parts = ceil_div(args.padded_columns, kBackwardColumns<T>);
    launch(stream, args.in.rows * parts, [args, parts](const Block& block, int64_t part) {
      backward<T>(block, args, part / parts, static_cast<int>(part % parts) * kBackwardColumns<T>);
    });
  });
}

}  // namespace rollmark::xpu
