// The backward pass. Cached exponentials go into the products as they are, but for the id's column.
// The device decides which rows need a pass over them first, and which blocks need new logits.
#include "backends/common/head_rows.h"
#include "backends/gpu/hopper/differentiate.cuh"
#include "backends/gpu/hopper/steps.cuh"
#include "backends/gpu/matrix.cuh"

namespace rollmark::gpu::hopper {
namespace {

constexpr int kThreads = 256;
constexpr int kVectorSize = 8;
constexpr int kPanelVectors = kBlock / kVectorSize;  // In one row of a panel.

using Rows = RowScratch<BackwardRow>;

/// The mark of a row whose cached exponentials must become its gradients, since an entropy
/// gradient is not proportional to them.
constexpr int kReshape = 4;

/// Whether a contributing row's scale, and its terms divided by that, stay well inside float32.
ROLLMARK_DEVICE bool can_scale(float scale, float share) {
  return share >= 0x1p-90F && fabsf(scale) >= 0x1p-110F && fabsf(scale) <= 0x1p100F;
}

/// An entropy gradient needs the logarithms of the stored exponentials. A cap's derivative has been
/// folded into those. And they are good to 2^-9, which is too coarse for a row whose logits all lie
/// close together, unless the log-probability's gradient outweighs that error.
ROLLMARK_DEVICE bool can_reshape(const LogpBackwardArgs& args, int64_t row) {
  const RowSummary summary = args.summary[row];
  const bool flat = summary.sum > 16 && -summary.weighted < 2 * summary.sum;
  const float by_sum = args.upstream(args.grad_logp, row) - args.upstream(args.grad_logsumexp, row);
  return args.in.softcap == 0 &&
         (!flat || fabsf(args.upstream(args.grad_entropy, row)) <= fabsf(by_sum));
}

// A block of threads for each block of rows.
__global__ void __launch_bounds__(kBlock)
    prepare_kernel(ROLLMARK_ARGUMENT BackwardPass pass, Rows rows, int64_t first_block) {
  const LogpBackwardArgs& args = pass.args;
  const int64_t row = (first_block + blockIdx.x) * kBlock + threadIdx.x;
  const bool exists = row < args.in.rows;
  const LogpInputs::Row settings = exists ? args.in.row(row) : LogpInputs::Row{false, -1, 1};
  const bool contributes = exists && args.contributes(row);
  const bool reads_cache = pass.reference != nullptr && !pass.summed;

  BackwardRow own{{}, settings.inverse_temperature, 0, 0, -1};
  if (contributes) {
    own.terms = args.terms(row, settings.inverse_temperature);
    own.terms.selected = gradient_at_id(args, row, pass.complement);
    own.column = static_cast<int>(settings.column);
    own.scale = 1;
  }
  bool usable = true;
  bool reshapes = false;
  if (pass.reference != nullptr && settings.counts) {
    const RowSummary summary = args.summary[row];
    own.to_max = Softmax<false>{own.inverse_temperature}.weight(pass.reference[row], summary.max);
    const float share = own.to_max / summary.sum;
    reshapes = fabsf(own.terms.slope) > 0;  // Not for NaN, which only new logits pass on.
    // A NaN in a dead row would spoil the weight's gradient.
    usable = !contributes ? !is_nan(share)
             : reshapes   ? can_scale(1, share) && can_reshape(args, row)
                          : can_scale(own.to_max * own.terms.constant, share);
  }
  const bool live = __syncthreads_or(contributes);
  const bool redo = __syncthreads_or(reads_cache && live && !usable);
  if (reads_cache && exists && (redo || reshapes)) pass.reference[row] = kNaN;

  if (contributes) {
    if (reads_cache && !redo && !reshapes) own.scale = own.to_max * own.terms.constant;
    const float up = (pass.scale != nullptr ? pass.scale->up : 1) / own.scale;
    own.terms = {own.terms.max, own.terms.constant * up, own.terms.slope * up,
                 own.terms.selected * up};
  }
  rows.terms[row] = own;
  rows.marks[row] = (contributes ? kLive : 0) | (redo ? kRedo : reshapes ? kReshape : 0);
}

ROLLMARK_DEVICE uint4* vector_in(const Chunk& chunk, int64_t panel, int64_t row, int vector) {
  return static_cast<uint4*>(chunk.memory) + (panel * chunk.panel_rows + row) * kPanelVectors +
         vector;
}

constexpr int kReshapedPanels = 8;

// A block takes one block of rows in kReshapedPanels panels.
__global__ void __launch_bounds__(kBlock* kPanelVectors)
    reshape_kernel(Chunk chunk, Rows rows, int row_blocks, int64_t first_block) {
  const int64_t block = first_block + blockIdx.x;
  const int row = block % row_blocks * kBlock + threadIdx.x / kPanelVectors;
  if ((rows.marks[row] & kReshape) == 0) return;
  const BackwardRow own = rows.terms[row];
  const int64_t first_panel = block / row_blocks * kReshapedPanels;
  const int64_t panels = ceil_div(chunk.count, kBlock) - first_panel;
  const auto at = [&](int i) {
    return vector_in(chunk, first_panel + i, row, threadIdx.x % kPanelVectors);
  };
  const auto gradient = [&](float stored) {
    // The largest is 1 but for its rounding, which would swamp a confident row's gradient.
    const float weight = stored * own.to_max >= 1 - 0x1p-8F ? 1 : stored * own.to_max;
    const float exponent = Softmax<false>::bounded(__log2f(weight));
    return weight * fmaf(exponent, own.terms.slope * kLn2, own.terms.constant);
  };
  uint4 stored[kReshapedPanels];
#pragma unroll
  for (int i = 0; i < kReshapedPanels; ++i) stored[i] = i < panels ? *at(i) : uint4{};
#pragma unroll
  for (int i = 0; i < kReshapedPanels; ++i) {
    auto values = bit_copy<Vector<BFloat>>(stored[i]);
#pragma unroll
    for (int w = 0; w < 4; ++w) {
      values.word[w] = pack(BFloat{}, gradient(values[2 * w]), gradient(values[2 * w + 1]));
    }
    if (i < panels) *at(i) = bit_copy<uint4>(values);
  }
}

// Fills the place that the forward pass left at each row's id.
__global__ void place_ids_kernel(Chunk chunk, Rows rows, int64_t count, int64_t first_block) {
  const int64_t row = (first_block + blockIdx.x) * kThreads + threadIdx.x;
  if (row >= count) return;
  const BackwardRow own = rows.terms[row];
  const int64_t column = own.column - chunk.first;
  if (column < 0 || column >= chunk.count) return;
  reinterpret_cast<uint16_t*>(vector_in(chunk, column / kBlock, row, 0))[column % kBlock] =
      pack(BFloat{}, own.terms.selected, 0);
}

// A block sums one panel over the tokens, in a fixed order.
template <class T>
__global__ void __launch_bounds__(kBlock* kPanelVectors)
    bias_kernel(Chunk chunk, Rows rows, const GradientScale* scale, Matrix out,
                int64_t first_panel) {
  __shared__ float sums[kBlock][kBlock + 1];

  const int64_t panel = first_panel + blockIdx.x;
  const int block_row = threadIdx.x / kPanelVectors;
  const int vector = threadIdx.x % kPanelVectors;
  float own[kVectorSize] = {};
#pragma unroll 4
  for (int i = 0; i < *rows.live.count; ++i) {
    const int row = rows.live.blocks[i] * kBlock + block_row;
    const float factor = rows.terms[row].scale;
    const auto values =
        bit_copy<Vector<T>>(factor != 0 ? *vector_in(chunk, panel, row, vector) : uint4{});
#pragma unroll
    for (int j = 0; j < kVectorSize; ++j) own[j] = fmaf(values[j], factor, own[j]);
  }
#pragma unroll
  for (int j = 0; j < kVectorSize; ++j) sums[block_row][vector * kVectorSize + j] = own[j];
  __syncthreads();
  const int64_t column = panel * kBlock + threadIdx.x;
  if (threadIdx.x >= kBlock || column >= chunk.count) return;
  float total = 0;
  for (const auto& row : sums) total += row[threadIdx.x];
  write(out, 0, column, scale != nullptr ? total * scale->down : total);
}

/// out[row] = value(row's terms, column), or 0 in a dead row. Called by a block for each row.
template <class Value>
ROLLMARK_DEVICE void write_row(const Matrix& out, int64_t row, const BackwardRow& own,
                               Value value) {
  // Several loads come before the first store, so that they are in flight together.
  constexpr int kAtOnce = 4;
  for (int first = threadIdx.x; first < out.columns; first += kAtOnce * kThreads) {
    float values[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const int column = first + i * kThreads;
      values[i] = own.scale != 0 && column < out.columns ? value(column) : 0;
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (first + i * kThreads < out.columns) write(out, row, first + i * kThreads, values[i]);
    }
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    scale_hidden_kernel(Matrix hidden, Rows rows, Matrix out, int64_t first_row) {
  const int64_t row = first_row + blockIdx.x;
  const BackwardRow own = rows.terms[row];
  write_row(out, row, own, [&](int column) { return read<T>(hidden, row, column) * own.scale; });
}

__global__ void __launch_bounds__(kThreads)
    write_hidden_kernel(ROLLMARK_ARGUMENT BackwardPass pass, Rows rows, Matrix out,
                        int64_t first_row) {
  const int64_t row = first_row + blockIdx.x;
  const BackwardRow own = rows.terms[row];
  const auto sum = [&](int column) { return read<float>(pass.hidden_sum, row, column); };
  if (!pass.summed) {
    const float factor = own.scale * (pass.scale != nullptr ? pass.scale->down : 1);
    return write_row(out, row, own, [&](int column) { return sum(column) * factor; });
  }
  write_row(out, row, own, [&](int column) {
    const float at_id = own.column < 0 ? 0 : read<BFloat>(pass.head.weight, own.column, column);
    return fmaf(sum(column) * own.to_max, own.terms.constant, at_id * own.terms.selected);
  });
}

class Backward final : public BackwardSteps {
 public:
  Backward(const BackwardPass& pass, int device, int processors, void* stream)
      : scope_(device), pass_(pass), pairs_(processors / 2), stream_(stream) {
    launch(kName, prepare_kernel, blocks_, {kBlock / kLanes}, stream, pass, rows_);
    if (pass.summed) return;
    widen_bias(pass.head.bias, pass.scratch.bias, stream);
    list_blocks(rows_.marks, kLive, count_, rows_.live, stream);
    if (pass.reference != nullptr) list_blocks(rows_.marks, kRedo, count_, rows_.redo, stream);
    if (pass.scaled_hidden.data == nullptr) return;
    launch(kName, is_half() ? scale_hidden_kernel<Half> : scale_hidden_kernel<BFloat>, count_,
           {kThreads / kLanes}, stream, pass.head.hidden, rows_, pass.scaled_hidden);
  }

  // The weight's gradient has few tiles with long sums, so a last round that leaves most pairs of
  // blocks idle costs more than another chunk does.
  int64_t next_count(int64_t most, int64_t left) const override {
    const int64_t across = ceil_div(pass_.head.weight.columns, kTile);
    const int64_t rounds = most / kTile * across / pairs_;
    if (left <= most || rounds == 0 || pass_.scaled_hidden.data == nullptr)
      return std::min(most, left);
    return std::max<int64_t>(rounds * pairs_ / across, 1) * kTile;
  }

  void differentiate(const Chunk& chunk) override {
    if (chunk.cached && pass_.args.grad_entropy) {
      launch(kName, reshape_kernel, blocks_ * ceil_div(chunk.count, kReshapedPanels * kBlock),
             {kBlock * kPanelVectors / kLanes}, stream_, chunk, rows_, static_cast<int>(blocks_));
    }
    if (chunk.cached) {
      launch(kName, place_ids_kernel, ceil_div(count_, kThreads), {kThreads / kLanes}, stream_,
             chunk, rows_, count_);
    }
    const float* bias = pass_.scratch.bias;
    with_constant(pass_.args.in.softcap > 0, [&](auto capped) {
      const Differentiate<capped> epilogue{.panels = box_map(chunk, count_, kWarpRows),
                                           .row_terms = rows_.terms,
                                           .bias = bias != nullptr ? bias + chunk.first : nullptr,
                                           .first_column = static_cast<int>(chunk.first),
                                           .columns = static_cast<int>(chunk.count),
                                           .softcap = pass_.args.in.softcap};
      launch_product(pass_.head.weight.dtype,
                     logits_of(pass_.head, chunk, chunk.cached ? rows_.redo : rows_.live), epilogue,
                     stream_);
    });
  }

  void add_to_hidden(const Chunk& chunk) override {
    multiply_by_weight(pass_.head, chunk, rows_.live, pass_.hidden_sum, pass_.scratch.parts,
                       stream_);
  }

  void write_bias(const Chunk& chunk, const Matrix& out) override {
    launch(kName, is_half() ? bias_kernel<Half> : bias_kernel<BFloat>,
           ceil_div(chunk.count, kBlock), {kBlock * kPanelVectors / kLanes}, stream_, chunk, rows_,
           pass_.scale, out);
  }

  void write_weight(const Chunk& chunk, const Matrix& out) override {
    multiply_by_hidden(pass_.scaled_hidden, chunk, rows_.live, pass_.scale, out, stream_);
  }

  void write_hidden(const Matrix& out) override {
    launch(kName, write_hidden_kernel, count_, {kThreads / kLanes}, stream_, pass_, rows_, out);
  }

 private:
  static constexpr const char* kName = "linear_logp_backward";

  bool is_half() const { return pass_.head.weight.dtype == DType::kFloat16; }

  DeviceScope scope_;
  BackwardPass pass_;
  int pairs_;
  void* stream_;
  int64_t count_ = pass_.args.in.rows;
  int64_t blocks_ = ceil_div(count_, kBlock);
  Rows rows_{pass_.scratch.rows, count_};
};

}  // namespace

std::unique_ptr<BackwardSteps> start_backward(const BackwardPass& pass, int device, int processors,
                                              void* stream) {
  return std::make_unique<Backward>(pass, device, processors, stream);
}

}  // namespace rollmark::gpu::hopper
