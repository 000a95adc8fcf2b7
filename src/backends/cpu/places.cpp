#include "backends/cpu/places.h"

#include <utility>

#include "backends/common/place_steps.h"
#include "backends/cpu/pool.h"

namespace rollmark::cpu {
namespace {

/// The Group of place_steps.h, with one lane.
struct Thread {
  static constexpr int kLanes = 1;

  const Kernels& kernels;
  int* table;

  static int lane() { return 0; }
  static void sync() {}
  static float sum(float value) { return value; }
  static auto max(auto value) { return value; }

  static int claim(int& slot, int value) { return slot < 0 ? std::exchange(slot, value) : slot; }
  static void lower(int& slot, int value) { slot = std::min(slot, value); }
  static void raise(int& slot, int value) { slot = std::max(slot, value); }

  float capped(float logit, float softcap) const {
    return softcap > 0 ? kernels.capped(logit, softcap) : logit;
  }
  void store(const MatrixOperand& matrix, int64_t row, int64_t column, float value) const {
    kernels.convert(Row::of(&value, 1), Row::of(matrix, row, column + 1).part(column, 1));
  }
};

const Places& places_of(const auto& step) { return step.of; }
const Places& places_of(const ScatterGradients& step) { return step.from.of; }

}  // namespace

void each_row(const Kernels& kernels, int64_t rows, const PlaceStep& step, int threads) {
  constexpr int64_t kBytesPerPlace = 128;  // A pass over so many takes about as long.
  std::visit(
      [&](const auto& chosen) {
        const int64_t bytes = rows * places_of(chosen).width * kBytesPerPlace;
        parallel_for(rows, threads_for(bytes, threads), [&](int64_t row) {
          std::array<int, kPlaceTable> table;
          run(chosen, row, Thread{kernels, table.data()});
        });
      },
      step);
}

}  // namespace rollmark::cpu
