// The epilogue reduces each row of a tile to a Partial; a second kernel merges a row's partials.
#include "backends/gpu/hopper/fused_head.h"
#include "backends/gpu/hopper/product.cuh"
#include "backends/gpu/softmax.cuh"

namespace rollmark::gpu::hopper {
namespace {

constexpr int kThreads = 256;

/// The four lanes that share a row.
template <class Combine>
ROLLMARK_DEVICE float over_quad(float value, Combine combine) {
  value = combine(value, from_lane_xor(value, 1));
  return combine(value, from_lane_xor(value, 2));
}

struct Summarise {
  struct RowTerms {
    int column;
    float inverse_temperature;
    float selected;  ///< Written by the tile that holds the column.
  };

  RowTerms* row_terms;
  Partial* partials;  ///< [rows, tiles], of capped logits.
  const float* bias;
  int rows;
  int columns;
  int tiles;
  float softcap;
  bool with_entropy;

  ROLLMARK_DEVICE RowTerms terms(int row) const {
    if (row >= rows) return {-1, 1};
    return {row_terms[row].column, row_terms[row].inverse_temperature};
  }

  template <class T>
  ROLLMARK_DEVICE void finish(Fragment& logits, const RowTerms (&terms)[2]) const {
    logits.add(bias);
    if (softcap > 0) {
#pragma unroll
      for (float& logit : logits.value) logit = soft_capped(logit, softcap);
    }
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      if (logits.tile_column + kTileSize > columns) {
        const int inside = columns - logits.column(0);
        logits.each(h, [&](float& logit, int at) { logit = at < inside ? logit : -kInfinity; });
      }
      // This thread's columns are 0 and 1 past each multiple of 8.
      if (const int wanted = terms[h].column - logits.column(0); (wanted & ~0xF9) == 0) {
        float selected = 0;
        logits.each(h, [&](float logit, int at) { selected = at == wanted ? logit : selected; });
        row_terms[logits.row(h)].selected = selected;
      }
      const Partial partial = reduce(logits, h, {terms[h].inverse_temperature});
      if (threadIdx.x % 4 == 0 && logits.row(h) < rows) {
        partials[int64_t{logits.row(h)} * tiles + logits.tile_column / kTileSize] = partial;
      }
    }
  }

  ROLLMARK_DEVICE Partial reduce(Fragment& logits, int h, const Softmax<false>& softmax) const {
    const auto larger = [](float a, float b) { return fmaxf(a, b); };
    const auto plus = [](float a, float b) { return a + b; };
    float maxima[2] = {-kInfinity, -kInfinity};
    logits.each(h, [&](float logit, int at) { maxima[at % 2] = fmaxf(maxima[at % 2], logit); });
    const float max = over_quad(fmaxf(maxima[0], maxima[1]), larger);
    const float origin = softmax.origin(max);
    float sums[2] = {};
    float weighted = 0;
    if (with_entropy) {
      logits.each(h, [&](float logit, int at) {
        const float weight = softmax.weight(logit, origin);
        sums[at % 2] += weight;
        weighted = fmaf(softmax.bounded(softmax.exponent(logit, origin)), weight, weighted);
      });
      weighted = over_quad(weighted, plus);
    } else {
      logits.each(h, [&](float logit, int at) { sums[at % 2] += softmax.weight(logit, origin); });
    }
    return {max, over_quad(sums[0] + sums[1], plus), weighted};
  }
};

__global__ void prepare_kernel(ROLLMARK_ARGUMENT LogpInputs in, Summarise turn, int64_t first_row,
                               int64_t first_block) {
  const int64_t row = (first_block + blockIdx.x) * kThreads + threadIdx.x;
  if (row >= turn.rows) return;
  const LogpInputs::Row settings = in.row(first_row + row);
  turn.row_terms[row] = {static_cast<int>(settings.column), settings.inverse_temperature, kNaN};
}

__global__ void merge_kernel(ROLLMARK_ARGUMENT LogpArgs args, Summarise turn, int64_t first_row,
                             int64_t first_block) {
  const int64_t row = (first_block + blockIdx.x) * (kThreads / kLanes) + warp_index();
  if (row >= turn.rows) return;
  const Summarise::RowTerms terms = turn.row_terms[row];
  const Softmax<false> softmax{terms.inverse_temperature};
  Partial total = merge(turn.partials + row * turn.tiles, turn.tiles, softmax);
  if (!turn.with_entropy) total.weighted = 0;
  if (lane_index() > 0) return;
  if (!args.in.row(first_row + row).counts) return args.store_skipped(first_row + row);
  args.store(first_row + row, softmax.summary(total, terms.selected), terms.inverse_temperature);
}

int64_t bytes_per_row(int64_t columns) {
  return sizeof(Summarise::RowTerms) + ceil_div(columns, kTileSize) * sizeof(Partial);
}

}  // namespace

int64_t forward_scratch_bytes(int64_t rows, int64_t columns) {
  return bias_bytes(columns) + rows * bytes_per_row(columns);
}

void linear_logp(const Head& head, const LogpArgs& args, Scratch scratch, void* stream) {
  const int64_t columns = args.in.columns;
  const int64_t room = (scratch.bytes - bias_bytes(columns)) / bytes_per_row(columns);
  const int64_t step = room >= args.in.rows ? args.in.rows : room / kRowsPerTurn * kRowsPerTurn;
  if (step <= 0) throw InvalidArgument("linear_logp: the workspace is too small");

  auto* row_terms = reinterpret_cast<Summarise::RowTerms*>(static_cast<char*>(scratch.data) +
                                                           bias_bytes(columns));
  Summarise turn{.row_terms = row_terms,
                 .partials = reinterpret_cast<Partial*>(row_terms + step),
                 .bias = widen_bias(head.bias, scratch, stream),
                 .columns = static_cast<int>(columns),
                 .tiles = static_cast<int>(ceil_div(columns, kTileSize)),
                 .softcap = args.in.softcap,
                 .with_entropy = args.entropy != nullptr};
  for (int64_t first = 0; first < args.in.rows; first += step) {
    Matrix hidden = head.hidden;
    hidden.data = static_cast<uint16_t*>(hidden.data) + first * hidden.row_stride;
    hidden.rows = std::min(step, args.in.rows - first);
    turn.rows = static_cast<int>(hidden.rows);
    launch("linear_logp", prepare_kernel, ceil_div(turn.rows, kThreads), {kThreads / kLanes},
           stream, args.in, turn, first);
    launch_product(hidden, head.weight, turn, stream);
    launch("linear_logp", merge_kernel, ceil_div(turn.rows, kThreads / kLanes), {kThreads / kLanes},
           stream, args, turn, first);
  }
}

}  // namespace rollmark::gpu::hopper
