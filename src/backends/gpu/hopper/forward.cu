// A turn of the forward pass: prepare each row, summarise the logits tile by tile, and merge.
#include "backends/gpu/hopper/steps.cuh"
#include "backends/gpu/hopper/summarise.cuh"
#include "backends/gpu/row.cuh"

namespace rollmark::gpu::hopper {
namespace {

constexpr int kWarps = 8;  // Each takes a row.
static_assert(sizeof(Partial) == fused::kPartialBytes && kBlock % kWarps == 0);

using Rows = RowScratch<ForwardTerms>;

/// One logit of bfloat16 operands, near enough to serve as a reference. Called by a whole warp.
ROLLMARK_DEVICE float logit_at(const ForwardTurn& turn, int64_t row, int64_t column) {
  const auto start = [](const Matrix& matrix, int64_t index) {
    return reinterpret_cast<const uint4*>(static_cast<uint16_t*>(matrix.data) +
                                          index * matrix.row_stride);
  };
  const uint4* hidden = start(turn.head.hidden, row);
  const uint4* weight = start(turn.head.weight, column);
  float sum = 0;
  // The few columns past the last whole vector can only cost a second sweep.
#pragma unroll 4
  for (int v = lane_index(); v < turn.head.hidden.columns / Vector<BFloat>::kSize; v += kLanes) {
    const auto a = bit_copy<Vector<BFloat>>(hidden[v]);
    const auto b = bit_copy<Vector<BFloat>>(weight[v]);
#pragma unroll
    for (int i = 0; i < Vector<BFloat>::kSize; ++i) sum = fmaf(a[i], b[i], sum);
  }
  const float bias = turn.scratch.bias != nullptr ? turn.scratch.bias[column] : 0;
  return soft_capped(warp_sum(sum) + bias, turn.args.in.softcap);
}

// The reference is the id's logit, which is seldom far below the largest. Covers whole blocks.
__global__ void prepare_kernel(ROLLMARK_ARGUMENT ForwardTurn turn, Rows rows, int64_t first_block) {
  const int64_t row = (first_block + blockIdx.x) * kWarps + warp_index();
  ForwardRow own{-1, 1, 0, false};
  if (row < turn.head.hidden.rows) {
    const LogpInputs::Row settings = turn.args.in.row(turn.first_row + row);
    own = {static_cast<int>(settings.column), settings.inverse_temperature, 0, settings.counts};
  }
  if (own.counts && turn.reference != nullptr && turn.args.in.columns > 0) {
    own.reference = logit_at(turn, row, max(own.column, 0));
  }
  if (lane_index() > 0) return;
  rows.terms[row] = {own, {kNaN, 0}};
  rows.marks[row] = own.counts ? kLive : 0;
}

/// Whether the row's largest exponential leaves room in bfloat16 for the smallest that matter, and
/// in float32 for its products with the weight.
ROLLMARK_DEVICE bool in_range(float largest_exponent) {
  return largest_exponent >= -10 && largest_exponent <= 80;
}

__global__ void merge_kernel(ROLLMARK_ARGUMENT ForwardTurn turn, Rows rows, int tiles,
                             int64_t first_block) {
  const int64_t row = (first_block + blockIdx.x) * kWarps + warp_index();
  if (row >= turn.head.hidden.rows) return;
  const auto [own, id] = rows.terms[row];
  const Softmax<false> softmax{own.inverse_temperature};
  Partial* partials = static_cast<Partial*>(turn.partials) + row * tiles;
  Partial total = merge(partials, own.counts ? tiles : 0, softmax);
  if (turn.args.entropy == nullptr) total.weighted = 0;
  if (turn.args.statistics.wanted()) {
    const auto* parts = static_cast<TileStatistics*>(turn.statistics_partials) + row * tiles;
    const RowStatistics all = merge(parts, partials, own.counts ? tiles : 0, total, softmax);
    if (lane_index() == 0) {
      own.counts ? turn.args.statistics.store(turn.first_row + row, all, own.inverse_temperature)
                 : turn.args.statistics.store_skipped(turn.first_row + row);
    }
  }

  float complement = 1;
  if (turn.complement != nullptr && own.counts && id.logit > -kInfinity) {
    __syncwarp();
    if (lane_index() == 0) partials[own.column / kTile].sum = id.others;
    __syncwarp();
    complement = merge(partials, tiles, softmax).sum / total.sum;
  }
  __syncwarp();
  if (lane_index() > 0) return;

  if (turn.complement != nullptr) turn.complement[row] = complement;
  if (turn.reference != nullptr) {
    const bool redo = own.counts && !in_range(softmax.exponent(total.max, own.reference));
    turn.reference[row] = rows.terms[row].row.reference =
        redo ? softmax.origin(total.max) : own.reference;
    rows.marks[row] = redo ? kRedo : 0;
  }
  if (!own.counts) return turn.args.store_skipped(turn.first_row + row);
  turn.args.store(turn.first_row + row, softmax.summary(total, id.logit), own.inverse_temperature);
}

class Forward final : public ForwardSteps {
 public:
  Forward(const ForwardTurn& turn, int device, void* stream)
      : scope_(device), turn_(turn), stream_(stream) {
    widen_bias(turn.head.bias, turn.scratch.bias, stream);
    launch("linear_logp", prepare_kernel, round_up(count_, kBlock) / kWarps, {kWarps}, stream, turn,
           rows_);
    list_blocks(rows_.marks, kLive, count_, rows_.live, stream);
  }

  void summarise(const Chunk& chunk) override {
    const bool stores = chunk.memory != nullptr;
    const float* bias = turn_.scratch.bias;
    auto* statistics = static_cast<TileStatistics*>(turn_.statistics_partials);
    with_constant(turn_.args.in.softcap > 0, [&](auto capped) {
      const Summarise<capped> epilogue{
          .panels = stores ? box_map(chunk, count_, kWarpRows) : CUtensorMap{},
          .row_terms = rows_.terms,
          .partials = static_cast<Partial*>(turn_.partials) + chunk.first / kTile,
          .statistics = turn_.args.statistics.wanted() ? statistics + chunk.first / kTile : nullptr,
          .bias = bias != nullptr ? bias + chunk.first : nullptr,
          .rows = static_cast<int>(count_),
          .tiles = tiles_,
          .first_column = static_cast<int>(chunk.first),
          .columns = static_cast<int>(chunk.count),
          .softcap = turn_.args.in.softcap,
          .share_of_mean = 1 / static_cast<float>(turn_.args.in.columns),
          .with_entropy = turn_.args.entropy != nullptr,
          .stores = stores};
      launch_product(turn_.head.weight.dtype, logits_of(turn_.head, chunk, blocks()), epilogue,
                     stream_);
    });
  }

  void multiply_by_weight(const Chunk& chunk, const Matrix& sum) override {
    hopper::multiply_by_weight(turn_.head, chunk, blocks(), sum,
                               merged_ ? nullptr : turn_.scratch.parts, stream_);
  }

  void merge() override {
    launch("linear_logp", merge_kernel, ceil_div(count_, kWarps), {kWarps}, stream_, turn_, rows_,
           tiles_);
    if (turn_.reference != nullptr) list_blocks(rows_.marks, kRedo, count_, rows_.redo, stream_);
    merged_ = true;
  }

 private:
  BlockList blocks() const { return merged_ ? rows_.redo : rows_.live; }

  DeviceScope scope_;
  ForwardTurn turn_;
  void* stream_;
  int64_t count_ = turn_.head.hidden.rows;
  int tiles_ = static_cast<int>(ceil_div(turn_.args.in.columns, kTile));
  Rows rows_{turn_.scratch.rows, count_};
  bool merged_ = false;
};

}  // namespace

std::unique_ptr<ForwardSteps> start_forward(const ForwardTurn& turn, int device, void* stream) {
  return std::make_unique<Forward>(turn, device, stream);
}

}  // namespace rollmark::gpu::hopper
