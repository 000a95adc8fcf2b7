// The statistics that have no gradient, tile by tile. Only a call that wants one takes these steps.
#pragma once

#include "backends/gpu/hopper/tile_softmax.cuh"

namespace rollmark::gpu::hopper {

/// One row of one tile. RowStatistics explains the fields.
struct alignas(16) TileStatistics {
  float squares;  ///< Relative to the tile's largest capped logit.
  float mean;
  Candidate top;
};

static_assert(sizeof(TileStatistics) == fused::kStatisticsBytes);

/// Takes logits with no cap yet, of which those before `columns` exist. Each is `share` of the
/// mean.
template <bool kCapped>
ROLLMARK_DEVICE TileStatistics statistics_of(Fragment& logits, int h, int columns, float share,
                                             const Softmax<kCapped>& softmax) {
  const int inside = columns - logits.column(0);
  const float top = row_max(logits, h);
  const float origin = softmax.origin(top);
  int first = kTile;
  RowSum squares;
  float mean = 0;
  const auto add_up = [&](bool whole) {
    logits.each(h, [&](float logit, int at) {
      first = logit == top ? min(first, at) : first;
      const float capped = softmax.capped(logit);
      const float square = fast_exp2(2 * softmax.capped_exponent(capped, origin));
      squares.add(at, whole || at < inside ? square : 0);
      mean = fmaf(whole || at < inside ? capped : 0, share, mean);
    });
  };
  // Two versions, so that only a row's last tile pays for testing its columns.
  logits.tile_column + kTile <= columns ? add_up(true) : add_up(false);
  const int column = over_quad(logits.column(0) + first, [](int a, int b) { return min(a, b); });
  return {squares.total(), quad_sum(mean), {top, column}};
}

/// `total` is the merge of the row's `partials`. Called by a whole warp.
ROLLMARK_DEVICE RowStatistics merge(const TileStatistics* tiles, const Partial* partials, int count,
                                    const Partial& total, const Softmax<false>& softmax) {
  RowStatistics row{.max = total.max, .sum = total.sum};
  for (int i = lane_index(); i < count; i += kLanes) {
    const TileStatistics tile = tiles[i];
    const float factor = softmax.weight(partials[i].max, softmax.origin(total.max));
    row.squares = fmaf(tile.squares * factor, factor, row.squares);
    row.mean += tile.mean;
    if (tile.top.logit <= row.top_logit) continue;
    row.top_logit = tile.top.logit;
    row.top_column = tile.top.column;
  }
  const float top_logit = warp_max(row.top_logit);
  const int top_column = -warp_max(row.top_logit == top_logit ? -row.top_column : INT32_MIN);
  return {row.max, row.sum, warp_sum(row.squares), warp_sum(row.mean), top_logit, top_column};
}

}  // namespace rollmark::gpu::hopper
