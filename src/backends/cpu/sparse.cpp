#include "backends/cpu/sparse.h"

#include <cstring>
#include <numeric>
#include <span>

#include "backends/cpu/pool.h"

namespace rollmark::cpu {
namespace {

/// Rows are taken in pieces whose floats fit the first-level cache.
constexpr int64_t kPiece = 4096;
static_assert(kPiece % kMaxBlock == 0);
using Piece = std::array<float, kPiece>;

Row row_of(const Matrix& matrix, int64_t row) {
  const Row first{matrix.data, matrix.dtype};
  return {first.address(row * matrix.row_stride), matrix.dtype, matrix.columns,
          matrix.column_stride};
}

/// Widens `from`, or takes zeros for it, and pads the last block with zeros.
void load(const Kernels& kernels, const Row& from, bool zeros, Piece& to) {
  if (!zeros) kernels.convert(from, Row::of(to.data(), from.columns));
  std::fill(to.begin() + (zeros ? 0 : from.columns), to.begin() + round_up(from.columns, kMaxBlock),
            0.0F);
}

int threads_for_places(const SparseHead& of, int threads) {
  return threads_for(of.places() * row_of(of.head.weight, 0).bytes(), threads);
}

/// out = the sum of the terms, after what it holds if `accumulates`. `terms` takes a function, and
/// calls it with each row and its factor.
template <class Terms>
void sum_rows(const Kernels& kernels, const Row& out, bool accumulates, const Terms& terms) {
  Piece sums;
  for (int64_t begin = 0; begin < out.columns; begin += kPiece) {
    const Row part = out.part(begin, kPiece);
    load(kernels, part, !accumulates, sums);
    terms([&](const Row& row, float factor) {
      kernels.add_scaled(row.part(begin, kPiece), factor, sums.data());
    });
    kernels.convert(Row::of(sums.data(), part.columns), part);
  }
}

void hidden_gradient(const Kernels& kernels, const SparseBackward& pass, int threads) {
  const SparseHead& of = pass.of;
  parallel_for(pass.hidden.rows, threads_for_places(of, threads), [&](int64_t token) {
    sum_rows(kernels, row_of(pass.hidden, token), pass.accumulates, [&](const auto& add) {
      for (int64_t place = token * of.width; place < (token + 1) * of.width; ++place) {
        if (of.columns[place] < 0) continue;
        add(row_of(of.head.weight, of.columns[place]), pass.grad_logits[place]);
      }
    });
  });
}

/// The places that are not skipped, by column and then in their own order.
class SortedPlaces {
 public:
  SortedPlaces(const SparseHead& of, Scratch scratch)
      : starts_(static_cast<int32_t*>(scratch.data), of.head.weight.rows + 1),
        places_(starts_.data() + starts_.size()) {
    std::ranges::fill(starts_, 0);
    for (const int32_t column : std::span(of.columns, of.places())) {
      if (column >= 0) ++starts_[column];
    }
    // These are the ends, until each has been counted down.
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (auto place = static_cast<int32_t>(of.places() - 1); place >= 0; --place) {
      if (of.columns[place] >= 0) places_[--starts_[of.columns[place]]] = place;
    }
  }

  std::span<const int32_t> of(int64_t column) const {
    if (column + 1 >= std::ssize(starts_)) return {};
    return {places_ + starts_[column], places_ + starts_[column + 1]};
  }

 private:
  std::span<int32_t> starts_;
  int32_t* places_;
};

void weight_gradient(const Kernels& kernels, const SparseBackward& pass, const SortedPlaces& sorted,
                     int threads) {
  const SparseHead& of = pass.of;
  const int64_t bytes = (of.places() + pass.weight.rows) * row_of(pass.weight, 0).bytes();
  parallel_for(pass.weight.rows, threads_for(bytes, threads), [&](int64_t column) {
    const Row out = row_of(pass.weight, column);
    const std::span<const int32_t> places = sorted.of(column);
    if (places.empty()) {
      if (!pass.accumulates) std::memset(out.data, 0, out.bytes());
      return;
    }
    sum_rows(kernels, out, pass.accumulates, [&](const auto& add) {
      for (const int32_t place : places) {
        add(row_of(of.head.hidden, place / of.width), pass.grad_logits[place]);
      }
    });
  });
}

void bias_gradient(const Kernels& kernels, const SparseBackward& pass, const SortedPlaces& sorted) {
  const Row out = row_of(pass.bias, 0);
  parallel_for(ceil_div(out.columns, kPiece), 1, [&](int64_t piece) {
    const Row part = out.part(piece * kPiece, kPiece);
    Piece sums;
    load(kernels, part, !pass.accumulates, sums);
    for (int64_t i = 0; i < part.columns; ++i) {
      for (const int32_t place : sorted.of(piece * kPiece + i)) sums[i] += pass.grad_logits[place];
    }
    kernels.convert(Row::of(sums.data(), part.columns), part);
  });
}

}  // namespace

void sparse_logits(const Kernels& kernels, const SparseHead& of, float* logits, int threads) {
  const Head& head = of.head;
  parallel_for(head.hidden.rows, threads_for_places(of, threads), [&](int64_t token) {
    const std::span columns(of.columns + token * of.width, of.width);
    if (std::ranges::max(columns) < 0) return;
    float* out = logits + token * of.width;
    Piece hidden;
    for (int64_t begin = 0; begin < head.hidden.columns; begin += kPiece) {
      load(kernels, row_of(head.hidden, token).part(begin, kPiece), false, hidden);
      for (int i = 0; i < of.width; ++i) {
        if (columns[i] < 0) continue;
        if (begin == 0) out[i] = head.bias.data != nullptr ? row_of(head.bias, 0)[columns[i]] : 0;
        out[i] += kernels.dot(row_of(head.weight, columns[i]).part(begin, kPiece), hidden.data());
      }
    }
  });
}

void sparse_backward(const Kernels& kernels, const SparseBackward& pass, int threads) {
  if (pass.hidden.data != nullptr) hidden_gradient(kernels, pass, threads);
  if (pass.weight.data == nullptr && pass.bias.data == nullptr) return;
  const SortedPlaces sorted(pass.of, pass.scratch);
  if (pass.weight.data != nullptr) weight_gradient(kernels, pass, sorted, threads);
  if (pass.bias.data != nullptr) bias_gradient(kernels, pass, sorted);
}

}  // namespace rollmark::cpu
