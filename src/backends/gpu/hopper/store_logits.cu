// linear_sample's product. It stores the float32 logits, and with them all that the sampler's scan
// would find, so that the sampler reads only the few logits that can be drawn.
#include "backends/gpu/hopper/product.cuh"
#include "backends/gpu/hopper/steps.cuh"
#include "backends/gpu/hopper/tile_softmax.cuh"
#include "backends/gpu/sampler/slices.cuh"

namespace rollmark::gpu::hopper {
namespace {

static_assert(TileSummaries::kColumns == kTile && TileSummaries::kSlices == kLanes &&
              TileSummaries::kBytes == sizeof(Partial) + sizeof(float) + kLanes * sizeof(int16_t));

struct StoreLogits {
  static constexpr Form kForm = Form::kLogits;

  CUtensorMap map;
  TileSummaries tiles;
  Temperature temperature;
  int64_t first_row;
  const float* bias;
  int rows;
  int columns;
  float softcap;

  struct Rows {
    float inverse_temperature[2];
  };

  ROLLMARK_DEVICE Rows terms(const Fragment& logits, int, int) const {
    const auto inverse = [&](int h) {
      return temperature.inverse(first_row + min(logits.row(h), rows - 1));
    };
    return {{inverse(0), inverse(1)}};
  }

  template <class T>
  ROLLMARK_DEVICE void finish(Fragment& logits, const Rows& terms, Outbox outbox) const {
    if (logits.warp_row >= rows) return;
    logits.add(bias);
    logits.end_at(columns);
    outbox.send_floats(logits, map);
    store_slices(logits);
    const float largest[2] = {row_max(logits, 0), row_max(logits, 1)};
    float capped[2] = {largest[0], largest[1]};
    if (softcap > 0) {
      cap(logits, softcap, columns);
      capped[0] = row_max(logits, 0);
      capped[1] = row_max(logits, 1);
    }
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const Softmax<false> softmax{terms.inverse_temperature[h]};
      const float origin = softmax.origin(capped[h]);
      RowSum sum;
      logits.each(h, [&](float logit, int at) { sum.add(at, softmax.weight(logit, origin)); });
      const Partial partial{capped[h], sum.total(), 0};
      if (threadIdx.x % 4 > 0 || logits.row(h) >= rows) continue;
      static_cast<Partial*>(tiles.partials)[place(logits, h)] = partial;
      tiles.maxima[place(logits, h)] = largest[h];
    }
  }

 private:
  ROLLMARK_DEVICE int64_t place(const Fragment& logits, int h) const {
    return int64_t{logits.row(h)} * tiles.count + logits.tile_column / kTile;
  }

  /// The sampler's lane s reads four columns from 4 * s on in every 128. Two neighbours of a quad
  /// hold those for every other s. The first of them stores their row 0, and the second row 1.
  ROLLMARK_DEVICE void store_slices(const Fragment& logits) const {
    const auto ordinal = [&](int h, int j) -> uint32_t {
      const float* own = logits.value + 4 * j + 2 * h;
      return slice_ordinal(fmaxf(fmaxf(own[0], own[1]), fmaxf(own[64], own[65])));
    };
    const int own_row = threadIdx.x % 2;
    auto* target = reinterpret_cast<uint4*>(tiles.slice_maxima) + 4 * place(logits, own_row) +
                   (threadIdx.x & 2);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      Vector<float> words;
#pragma unroll
      for (int w = 0; w < 4; ++w) {
        const int j = 8 * half + 2 * w;
        const uint32_t first = __byte_perm(ordinal(0, j), ordinal(0, j + 1), 0x5410);
        const uint32_t second = __byte_perm(ordinal(1, j), ordinal(1, j + 1), 0x5410);
        words.word[w] = larger_ordinals(own_row == 0 ? first : second,
                                        from_lane_xor(own_row == 0 ? second : first, 1));
      }
      if (logits.row(own_row) < rows) target[half] = bit_copy<uint4>(words);
    }
  }
};

}  // namespace

void store_logits(const Head& head, const SampleArgs& args, float* bias, void* stream) {
  widen_bias(head.bias, bias, stream);
  const RowOperand& logits = args.logits.rows;
  const Matrix halves{.data = logits.data,
                      .rows = args.rows,
                      .columns = 2 * args.columns,
                      .row_stride = 2 * logits.stride[0]};
  const StoreLogits epilogue{.map = box_map(halves, kWarpRows),
                             .tiles = args.tiles,
                             .temperature = args.temperature,
                             .first_row = args.first_row,
                             .bias = bias,
                             .rows = static_cast<int>(args.rows),
                             .columns = static_cast<int>(args.columns),
                             .softcap = args.softcap};
  Operands operands = logits_of(head, {0, args.columns}, {});
  operands.unlisted = static_cast<int>(ceil_div(args.rows, kBlock));
  // With one row of tiles, the weight would only push the logits and summaries out of the L2 cache.
  operands.reads_weight_once = args.rows <= kTile;
  launch_product(head.weight.dtype, operands, epilogue, stream);
}

}  // namespace rollmark::gpu::hopper
