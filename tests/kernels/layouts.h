#pragma once

#include "kernels/device.h"

namespace rollmark::test {

/// Ways to store a matrix, none of which may change a bit of any result: every alignment within 16
/// bytes, padded rows, rows or columns in reverse, spaced columns, and the transpose.
inline std::vector<Layout> matrix_layouts(DType dtype, int64_t rows, int64_t columns) {
  const std::vector<int64_t> shape{rows, columns};
  const int64_t padded = (columns + 63) / 64 * 64;
  std::vector<Layout> layouts{{shape, {columns + 1, 1}, 1},
                              {shape, {-columns, 1}},
                              {shape, {columns, -1}},
                              {shape, {3 * columns, 3}, 1},
                              {shape, {1, rows}}};
  for (int64_t shift = 0; shift < 16 / size_of(dtype); ++shift) {
    layouts.push_back({shape, {padded, 1}, shift});
  }
  return layouts;
}

/// Twelve rows in more than two dimensions: dense, x[:, :-1], x[:, :-1, 1:], a permutation, and
/// a reversed dimension among some of size 1.
inline std::vector<Layout> sliced_layouts(int64_t v) {
  return {{{3, 4, v}, {4 * v, v, 1}},
          {{3, 4, v}, {5 * v, v, 1}},
          {{2, 3, 2, v}, {12 * v, 3 * v, v, 1}, v},
          {{3, 4, v}, {v, 3 * v, 1}},
          {{1, 2, 3, 1, 2, v}, {0, 12 * v, -3 * v, 7, v, 1}}};
}

}  // namespace rollmark::test
