// The forward pass's epilogue. It reduces each row of a tile of logits to a Partial, and may store
// the exponentials that it computed on the way.
#pragma once

#include "backends/gpu/hopper/product.cuh"
#include "backends/gpu/hopper/tile_statistics.cuh"

namespace rollmark::gpu::hopper {

struct ForwardRow {
  int column;  ///< Of the id, or -1.
  float inverse_temperature;
  float reference;  ///< The capped logit that stored exponentials are relative to.
  bool counts;
};

/// What the tile that holds a row's id finds.
struct IdTile {
  float logit;
  float others;  ///< Its Partial's sum, without the id.
};

struct ForwardTerms {
  ForwardRow row;
  IdTile id;
};

template <bool kCapped>
struct Summarise {
  static constexpr Form kForm = Form::kLogits;

  CUtensorMap panels;
  ForwardTerms* row_terms;
  Partial* partials;           ///< [rows, tiles], of capped logits, from the chunk's first tile on.
  TileStatistics* statistics;  ///< Likewise, or null.
  const float* bias;
  int rows;
  int tiles;
  int first_column;
  int columns;
  float softcap;
  float share_of_mean;
  bool with_entropy;
  bool stores;

  struct Rows {
    ForwardRow of[2];
  };

  ROLLMARK_DEVICE Rows terms(const Fragment& logits, int, int) const {
    return {{row_terms[logits.row(0)].row, row_terms[logits.row(1)].row}};
  }

  template <class T>
  ROLLMARK_DEVICE void finish(Fragment& logits, const Rows& terms, Outbox outbox) const {
    logits.add(bias);
    logits.end_at(columns);
    if (statistics != nullptr) store_statistics(logits, terms);
    if constexpr (kCapped) cap(logits, softcap, columns);
    Partial partial[2];
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      partial[h].max = row_max(logits, h);
      find_id(logits, h, terms.of[h], partial[h].max);
    }

    // Each is compiled apart, so that no call pays for another's arithmetic.
    if (!std::is_same_v<T, BFloat> || !stores) {
      with_entropy ? reduce<true, Stored::kNothing>(logits, terms, partial, outbox)
                   : reduce<false, Stored::kNothing>(logits, terms, partial, outbox);
    } else if constexpr (kCapped) {
      reduce<true, Stored::kTimesCapSlope>(logits, terms, partial, outbox);
    } else {
      with_entropy ? reduce<true, Stored::kExponentials>(logits, terms, partial, outbox)
                   : reduce<false, Stored::kExponentials>(logits, terms, partial, outbox);
    }
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      if (writes(logits, h)) partials[place(logits, h)] = partial[h];
    }
  }

 private:
  enum class Stored { kNothing, kExponentials, kTimesCapSlope };

  ROLLMARK_DEVICE bool writes(const Fragment& logits, int h) const {
    return threadIdx.x % 4 == 0 && logits.row(h) < rows;
  }
  ROLLMARK_DEVICE int64_t place(const Fragment& logits, int h) const {
    return int64_t{logits.row(h)} * tiles + logits.tile_column / kTile;
  }

  ROLLMARK_DEVICE void store_statistics(Fragment& logits, const Rows& terms) const {
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const Softmax<kCapped> softmax{terms.of[h].inverse_temperature, softcap};
      TileStatistics own = statistics_of(logits, h, columns, share_of_mean, softmax);
      own.top.column += first_column;
      if (writes(logits, h)) statistics[place(logits, h)] = own;
    }
  }

  ROLLMARK_DEVICE int id_offset(const Fragment& logits, const ForwardRow& row) const {
    return row.column - first_column - logits.column(0);
  }

  ROLLMARK_DEVICE void find_id(Fragment& logits, int h, const ForwardRow& row, float max) const {
    const int id = id_offset(logits, row);
    if (!__any_sync(~0U, Fragment::holds(id))) return;
    const Softmax<false> softmax{row.inverse_temperature};
    const float origin = softmax.origin(max);
    IdTile found{};
    logits.each(h, [&](float logit, int at) {
      found.logit = at == id ? logit : found.logit;
      found.others += at == id ? 0 : softmax.weight(logit, origin);
    });
    found.others = quad_sum(found.others);
    if (Fragment::holds(id)) row_terms[logits.row(h)].id = found;
  }

  /// Goes box by box, so that the copy engine drains one while the next is computed.
  template <bool kEntropy, Stored kStored>
  ROLLMARK_DEVICE void reduce(Fragment& logits, const Rows& terms, Partial (&partial)[2],
                              Outbox outbox) const {
    const auto is_special = [&](const ForwardRow& row) {
      return !row.counts || Fragment::holds(id_offset(logits, row));
    };
    const bool clears = __any_sync(~0U, is_special(terms.of[0]) || is_special(terms.of[1]));
    const float inverse_cap = 1 / softcap;
    RowSum sums[2];
    float weighted[2] = {};
#pragma unroll
    for (int box = 0; box < Fragment::kBoxes; ++box) {
#pragma unroll
      for (int h = 0; h < 2; ++h) {
        const Softmax<false> softmax{terms.of[h].inverse_temperature};
        const float origin = softmax.origin(partial[h].max);
        const float to_reference = softmax.weight(origin, terms.of[h].reference);
        logits.each(h, box, [&](float& value, int at) {
          const float exponent = softmax.exponent(value, origin);
          const float weight = fast_exp2(exponent);
          sums[h].add(at, weight);
          if (kEntropy) weighted[h] = fmaf(softmax.bounded(exponent), weight, weighted[h]);
          const float tanh = value * inverse_cap;
          value = weight * to_reference;
          // Saturating makes it 0 for the -inf of a column past the end.
          if (kStored == Stored::kTimesCapSlope) value *= __saturatef(fmaf(-tanh, tanh, 1));
        });
      }
      if (kStored == Stored::kNothing) continue;
      if (clears) clear(logits, box, terms);
      outbox.send_to_panel<BFloat>(logits, box, panels);
    }
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      partial[h].sum = sums[h].total();
      partial[h].weighted = kEntropy ? quad_sum(weighted[h]) : 0;
    }
  }

  /// The id's gradient is the backward pass's business. A masked row may hold NaN.
  ROLLMARK_DEVICE void clear(Fragment& values, int box, const Rows& terms) const {
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const int id = id_offset(values, terms.of[h]);
      values.each(h, box, [&](float& value, int at) {
        value = at == id || !terms.of[h].counts ? 0 : value;
      });
    }
  }
};

}  // namespace rollmark::gpu::hopper
