// The epilogue turns recomputed logits into their 16-bit gradient, with no float32 pass between.
#include "backends/gpu/gradient.cuh"
#include "backends/gpu/hopper/fused_head.h"
#include "backends/gpu/hopper/product.cuh"

namespace rollmark::gpu::hopper {
namespace {

constexpr int kThreads = 256;

/// Lane q of a quad gives its word j to lane j, as that lane's word q.
ROLLMARK_DEVICE void transpose_quad(uint32_t (&words)[4]) {
#pragma unroll
  for (int bit = 1; bit <= 2; bit *= 2) {
    const bool upper = (threadIdx.x & bit) != 0;
#pragma unroll
    for (int low = 0; low < 4; ++low) {
      if ((low & bit) != 0) continue;
      const uint32_t received = from_lane_xor(upper ? words[low] : words[low + bit], bit);
      words[low] = upper ? received : words[low];
      words[low + bit] = upper ? words[low + bit] : received;
    }
  }
}

struct Differentiate {
  struct RowTerms {
    LogpBackwardArgs::Terms terms;  ///< Already scaled.
    float inverse_temperature;
    int column;
    bool counts;
  };

  RowTerms* row_terms;
  const float* bias;
  uint16_t* out;
  int64_t out_stride;
  int rows;
  int columns;
  float softcap;

  ROLLMARK_DEVICE RowTerms terms(int row) const { return row_terms[min(row, rows - 1)]; }

  template <class T>
  ROLLMARK_DEVICE void finish(Fragment& logits, const RowTerms (&terms)[2]) const {
    logits.add(bias);
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      if (softcap > 0) {
        differentiate<true>(logits, h, terms[h]);
      } else {
        differentiate<false>(logits, h, terms[h]);
      }
      store<T>(logits, h, terms[h].counts);
    }
  }

  template <bool kCapped>
  ROLLMARK_DEVICE void differentiate(Fragment& logits, int h, const RowTerms& row) const {
    const Gradient<kCapped> gradient{{row.inverse_temperature, softcap}, row.terms};
    const int wanted = row.column - logits.column(0);
    logits.each(h, [&](float& logit, int at) { logit = gradient(logit, at == wanted); });
  }

  // A thread holds pairs of columns. After a swap within the quad it stores eight at a time.
  template <class T>
  ROLLMARK_DEVICE void store(const Fragment& logits, int h, bool counts) const {
    uint16_t* row = out + logits.row(h) * out_stride;
#pragma unroll
    for (int j = 0; j < Fragment::kPairs; j += 4) {
      uint32_t words[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int at = 4 * (j + i) + 2 * h;
        words[i] = counts ? pack(T{}, logits.value[at], logits.value[at + 1]) : 0;
      }
      transpose_quad(words);
      const int column = logits.tile_column + 8 * (j + threadIdx.x % 4);
      if (logits.row(h) < rows && column < columns) {
        __stcs(reinterpret_cast<uint4*>(row + column), {words[0], words[1], words[2], words[3]});
      }
    }
  }
};

__global__ void prepare_kernel(ROLLMARK_ARGUMENT LogpBackwardArgs args, const float* scale,
                               Differentiate::RowTerms* row_terms, int64_t first_block) {
  const int64_t row = (first_block + blockIdx.x) * kThreads + threadIdx.x;
  if (row >= args.in.rows) return;
  const LogpInputs::Row settings = args.in.row(row);
  const auto [max, constant, slope, selected] = args.terms(row, settings.inverse_temperature);
  row_terms[row] = {{max, constant * *scale, slope * *scale, selected * *scale},
                    settings.inverse_temperature,
                    static_cast<int>(settings.column),
                    settings.counts};
}

}  // namespace

int64_t gradient_scratch_bytes(int64_t rows, int64_t columns) {
  return bias_bytes(columns) + rows * sizeof(Differentiate::RowTerms);
}

void logit_gradients(const Head& head, const LogpBackwardArgs& args, const float* scale,
                     Scratch scratch, void* stream) {
  if (scratch.bytes < gradient_scratch_bytes(args.in.rows, args.in.columns)) {
    throw InvalidArgument("linear_logp_backward: the workspace is too small");
  }
  const Differentiate epilogue{.row_terms = reinterpret_cast<Differentiate::RowTerms*>(
                                   static_cast<char*>(scratch.data) + bias_bytes(args.in.columns)),
                               .bias = widen_bias(head.bias, scratch, stream),
                               .out = static_cast<uint16_t*>(args.grad_logits.rows.data),
                               .out_stride = args.grad_logits.rows.stride[0],
                               .rows = static_cast<int>(args.in.rows),
                               .columns = static_cast<int>(args.in.columns),
                               .softcap = args.in.softcap};
  launch("linear_logp_backward", prepare_kernel, ceil_div(args.in.rows, kThreads),
         {kThreads / kLanes}, stream, args, scale, epilogue.row_terms);
  launch_product(head.hidden, head.weight, epilogue, stream);
}

}  // namespace rollmark::gpu::hopper
