// The gradients of a sparse head. A row of either is a weighted sum of the other operand's rows,
// with one term for each place. A token's places lie together already, and a stable sort brings
// together those of a column. So no float is added atomically, and every run gives the same bits.
#include <cub/device/device_radix_sort.cuh>

#include "backends/gpu/launch.cuh"
#include "backends/gpu/matrix.cuh"
#include "backends/gpu/sparse.h"

namespace rollmark::gpu {
namespace {

constexpr int kWarps = 4;
constexpr int kThreads = kWarps * kLanes;
constexpr const char* kName = "linear_score_backward";

/// Adds `factor` times the source's row `from` to the gradient's row `to`.
struct Term {
  int to;  ///< -1 past the last term.
  int from;
  float factor;  ///< 0 for a row that must not be read.
};

/// A gradient's terms, in the order of its rows.
struct Terms {
  const int32_t* columns;
  const float* grad_logits;
  int width;
  int count;
  /// For the weight: the places in order of their columns, and those columns. The places that add
  /// nothing come last, with a column of -1.
  const int* sorted_places = nullptr;
  const int* sorted_columns = nullptr;

  ROLLMARK_DEVICE Term operator[](int64_t index) const {
    if (index < 0 || index >= count) return {-1, 0, 0};
    const auto at = static_cast<int>(index);
    if (sorted_places == nullptr) {
      return {at / width, columns[at], columns[at] >= 0 ? grad_logits[at] : 0};
    }
    return {sorted_columns[at], sorted_places[at] / width, grad_logits[sorted_places[at]]};
  }
};

template <class T>
struct Sums {
  float value[Vector<T>::kSize];
};

struct Output {
  Matrix matrix;
  bool accumulates;
  bool as_vectors;  ///< It has the source's type and whole vectors.

  template <class T>
  ROLLMARK_DEVICE void store(int row, int first, Sums<T> sums) const {
    if (first >= matrix.columns) return;
    if (!as_vectors) return store_each(row, first, sums);
    auto* target = reinterpret_cast<uint4*>(address_in<T>(matrix, row, first));
    Vector<T> vector;
    if (accumulates) {
      vector = bit_copy<Vector<T>>(*target);
#pragma unroll
      for (int i = 0; i < Vector<T>::kSize; ++i) sums.value[i] += vector[i];
    }
    constexpr int kEach = Vector<T>::kSize / 4;
#pragma unroll
    for (int w = 0; w < 4; ++w) {
      vector.word[w] = Vector<T>::narrow(sums.value[w * kEach], sums.value[(w + 1) * kEach - 1]);
    }
    __stcs(target, bit_copy<uint4>(vector));  // Leaves the cache to the source.
  }

  ROLLMARK_DEVICE void store(int row, int column, float sum) const {
    write(matrix, row, column, accumulates ? read(matrix, row, column) + sum : sum);
  }

 private:
  template <class T>
  ROLLMARK_DEVICE_COLD void store_each(int row, int first, Sums<T> sums) const {
#pragma unroll
    for (int i = 0; i < Vector<T>::kSize; ++i) {
      if (first + i < matrix.columns) store(row, first + i, sums.value[i]);
    }
  }
};

// A warp takes a slice of the columns, in the rows whose first term is among its kLanes terms. So
// rows with few terms keep as many loads in flight as a row with many does.
template <class T, bool kWhole>
__global__ void __launch_bounds__(kThreads, 6)
    sum_kernel(ROLLMARK_ARGUMENT Terms terms, ROLLMARK_ARGUMENT Matrix source,
               ROLLMARK_ARGUMENT Output out, int slices, int64_t first_block) {
  constexpr int kAtOnce = kWhole ? 8 : 1;
  const int64_t warp = (first_block + blockIdx.x) * kWarps + warp_index();
  const int first = (warp % slices * kLanes + lane_index()) * Vector<T>::kSize;
  int64_t index = warp / slices * kLanes + lane_index();
  Term own = terms[index];
  const int last_row = warp_max(own.to);
  if (own.to == terms[index - lane_index() - 1].to) own.to = -1;  // An earlier warp's row.

  // Lanes past the row's end repeat its last vector, which saves a test for each load.
  const int first_read =
      kWhole ? min(first, static_cast<int>(source.columns) - Vector<T>::kSize) : first;
  __builtin_assume(!kWhole || first_read < source.columns);
  int row = -1;
  Sums<T> sums{};
  while (__any_sync(~0U, own.to >= 0)) {
    const Term next = terms[index += kLanes];
    const int before = from_lane_below(own.to, 1);
    unsigned starts = __ballot_sync(~0U, own.to > (lane_index() > 0 ? before : row));
    unsigned reads = __ballot_sync(~0U, own.to >= 0 && own.factor != 0);
#pragma unroll 1
    for (int lane = 0; (starts | reads) != 0;
         lane += kAtOnce, starts >>= kAtOnce, reads >>= kAtOnce) {
      Vector<T> vectors[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const int from = from_lane(own.from, lane + i);
        if (reads >> i & 1) vectors[i] = vector_at<T, kWhole>(source, from, first_read);
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        if (starts >> i & 1) {
          if (row >= 0) out.store(row, first, sums);
          row = from_lane(own.to, lane + i);
          sums = {};
        }
        const float factor = from_lane(own.factor, lane + i);
        if ((reads >> i & 1) == 0) continue;
#pragma unroll
        for (int j = 0; j < Vector<T>::kSize; ++j) {
          sums.value[j] = fmaf(vectors[i][j], factor, sums.value[j]);
        }
      }
    }
    own = next;
    if (own.to != last_row) own.to = -1;
  }
  if (row >= 0) out.store(row, first, sums);
}

void sum_rows(const Terms& terms, const Matrix& source, const Matrix& gradient, bool accumulates,
              void* stream) {
  const Output out{gradient, accumulates,
                   gradient.dtype == source.dtype && has_whole_vectors(gradient)};
  with_element_type(source.dtype, [&]<class T>(T) {
    const auto slices = static_cast<int>(ceil_div(source.columns, kLanes * Vector<T>::kSize));
    launch(kName, has_whole_vectors(source) ? sum_kernel<T, true> : sum_kernel<T, false>,
           ceil_div(ceil_div(terms.count, kLanes) * slices, kWarps), {kWarps}, stream, terms,
           source, out, slices);
  });
}

__global__ void list_kernel(ROLLMARK_ARGUMENT Terms terms, unsigned* keys, int* places,
                            int64_t first_block) {
  const int64_t place = (first_block + blockIdx.x) * kThreads + threadIdx.x;
  if (place >= terms.count) return;
  const Term term = terms[place];
  keys[place] = term.factor != 0 ? term.from : -1;
  places[place] = static_cast<int>(place);
}

Terms sorted_by_column(Terms terms, int64_t vocab, Scratch scratch, void* stream) {
  const int64_t room = round_up(terms.count, 1024);
  auto* words = static_cast<int*>(scratch.data);
  cub::DoubleBuffer<int> places(words, words + room);
  auto* key_words = reinterpret_cast<unsigned*>(words + 2 * room);
  cub::DoubleBuffer<unsigned> keys(key_words, key_words + room);
  launch(kName, list_kernel, ceil_div(terms.count, kThreads), {kWarps}, stream, terms,
         keys.Current(), places.Current());
  size_t rest = scratch.bytes - 4 * room * sizeof(int);
  check(cub::DeviceRadixSort::SortPairs(words + 4 * room, rest, keys, places, terms.count, 0,
                                        std::bit_width(static_cast<uint64_t>(vocab)),
                                        static_cast<cudaStream_t>(stream)),
        "sorting the places by id");
  terms.sorted_places = places.Current();
  terms.sorted_columns = reinterpret_cast<int*>(keys.Current());
  return terms;
}

/// The first sorted term whose column is not under this one. Called by a whole warp.
ROLLMARK_DEVICE int64_t first_term_of(const Terms& terms, unsigned column) {
  int64_t first = 0;
  for (int shift = (31 - __clz(terms.count)) / 5 * 5; shift >= 0; shift -= 5) {
    const int64_t last = first + (int64_t{lane_index() + 1} << shift) - 1;
    const bool under = last < terms.count && unsigned(terms.sorted_columns[last]) < column;
    first += int64_t{__popc(__ballot_sync(~0U, under))} << shift;
  }
  return first;
}

// A warp takes a column of the vocabulary. It sums the bias's gradient, and clears the weight's if
// no term will write that.
__global__ void __launch_bounds__(kThreads)
    column_kernel(ROLLMARK_ARGUMENT Terms terms, ROLLMARK_ARGUMENT Output weight,
                  ROLLMARK_ARGUMENT Output bias, int vocab, int64_t first_block) {
  const int64_t column = (first_block + blockIdx.x) * kWarps + warp_index();
  if (column >= vocab) return;
  const int64_t first = first_term_of(terms, column);
  if (bias.matrix.data != nullptr) {
    float sum = 0;
    for (int64_t i = first + lane_index(); terms[i].to == column; i += kLanes) {
      sum += terms[i].factor;
    }
    sum = warp_sum(sum);
    if (lane_index() == 0) bias.store(0, column, sum);
  }
  const Matrix& out = weight.matrix;
  if (out.data == nullptr || weight.accumulates || terms[first].to == column) return;
  if (!weight.as_vectors) {
    for (int k = lane_index(); k < out.columns; k += kLanes) write(out, column, k, 0);
    return;
  }
  const int64_t vectors = out.columns / (out.dtype == DType::kFloat32 ? 4 : 8);
  for (int k = lane_index(); k < vectors; k += kLanes) {
    __stcs(static_cast<uint4*>(out.data) + column * vectors + k, uint4{});
  }
}

}  // namespace

void sparse_backward(const SparseBackward& pass, void* stream) {
  const Head& head = pass.of.head;
  Terms terms{pass.of.columns, pass.grad_logits, pass.of.width, static_cast<int>(pass.of.places())};
  if (pass.hidden.data != nullptr)
    sum_rows(terms, head.weight, pass.hidden, pass.accumulates, stream);
  if (pass.weight.data == nullptr && pass.bias.data == nullptr) return;

  terms = sorted_by_column(terms, head.weight.rows, pass.scratch, stream);
  if (pass.weight.data != nullptr)
    sum_rows(terms, head.hidden, pass.weight, pass.accumulates, stream);
  const int64_t vocab = pass.weight.data != nullptr ? pass.weight.rows : pass.bias.columns;
  launch(kName, column_kernel, ceil_div(vocab, kWarps), {kWarps}, stream, terms,
         Output{pass.weight, pass.accumulates, has_whole_vectors(pass.weight)},
         Output{pass.bias, pass.accumulates, false}, static_cast<int>(vocab));
}

}  // namespace rollmark::gpu
