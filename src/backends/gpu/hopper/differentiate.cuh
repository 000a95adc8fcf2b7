// In the backward pass a logit's gradient is its row's `scale` times its value in the panels. This
// epilogue fills the panels from logits that are computed again.
#pragma once

#include "backends/gpu/gradient.cuh"
#include "backends/gpu/hopper/product.cuh"

namespace rollmark::gpu::hopper {

struct BackwardRow {
  LogpBackwardArgs::Terms terms;  ///< Divided by `scale`. `selected` is the whole value at the id.
  float inverse_temperature;
  float scale;   ///< 0 for a row that does not contribute.
  float to_max;  ///< Makes a stored exponential relative to the row's largest logit.
  int column;    ///< Of the id, or -1.
};

template <bool kCapped>
struct Differentiate {
  static constexpr Form kForm = Form::kLogits;

  CUtensorMap panels;
  const BackwardRow* row_terms;
  const float* bias;
  int first_column;
  int columns;
  float softcap;

  struct Rows {
    BackwardRow of[2];
  };

  ROLLMARK_DEVICE Rows terms(const Fragment& logits, int, int) const {
    return {{row_terms[logits.row(0)], row_terms[logits.row(1)]}};
  }

  template <class T>
  ROLLMARK_DEVICE void finish(Fragment& logits, const Rows& rows, Outbox outbox) const {
    logits.add(bias);
    const auto is_special = [&](const BackwardRow& row) {
      return row.scale == 0 || Fragment::holds(id_offset(logits, row));
    };
    const bool amends = __any_sync(~0U, is_special(rows.of[0]) || is_special(rows.of[1])) ||
                        logits.tile_column + kTile > columns;
#pragma unroll
    for (int box = 0; box < Fragment::kBoxes; ++box) {
#pragma unroll
      for (int h = 0; h < 2; ++h) {
        const BackwardRow& row = rows.of[h];
        const Gradient<kCapped> gradient{{row.inverse_temperature, softcap}, row.terms};
        logits.each(h, box, [&](float& logit, int) { logit = gradient(logit, false); });
      }
      if (amends) amend(logits, box, rows);
      outbox.send_to_panel<T>(logits, box, panels);
    }
  }

 private:
  ROLLMARK_DEVICE int id_offset(const Fragment& logits, const BackwardRow& row) const {
    return row.column - first_column - logits.column(0);
  }

  /// Dead rows, and columns past the end, meet zeros in the products, but must not be NaN there.
  ROLLMARK_DEVICE void amend(Fragment& values, int box, const Rows& rows) const {
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const BackwardRow& row = rows.of[h];
      const int id = id_offset(values, row);
      const int inside = row.scale == 0 ? 0 : columns - values.column(0);
      values.each(h, box, [&](float& value, int at) {
        value = at >= inside ? 0 : at == id ? row.terms.selected : value;
      });
    }
  }
};

}  // namespace rollmark::gpu::hopper
