#include "backends/cpu/ranking.h"

namespace rollmark::cpu {

Ranking::Ranking(const Candidates& of, int64_t wanted) {
  ChunkBuffer<float> values;
  ChunkBuffer<int32_t> columns;
  float floor = -kLargestFloat;
  const auto outranks = [](const Candidate& a, const Candidate& b) { return a.outranks(b); };
  for (int64_t begin = 0; begin < of.logits.columns && floor <= of.max; begin += kChunk) {
    const int64_t found = of.kernels->collect(of.logits.part(begin, kChunk), floor, of.max,
                                              values.data(), columns.data());
    for (int64_t i = 0; i < found; ++i) {
      best_[size_++] = {values[i], static_cast<int>(begin + columns[i])};
    }
    if (size_ < 2 * wanted) continue;
    std::nth_element(best_.begin(), best_.begin() + wanted - 1, best_.begin() + size_, outranks);
    size_ = wanted;
    floor = std::nextafter(best_[wanted - 1].logit, kInfinity);  // A later column loses a tie.
  }
  std::sort(best_.begin(), best_.begin() + size_, outranks);
  size_ = std::min(size_, wanted);
}

Draw Ranking::draw(const Candidates& of, int64_t count, double position) const {
  std::array<float, kMaxSupport> values;
  for (int64_t i = 0; i < count; ++i) values[i] = best_[i].logit;
  const Draw drawn = cpu::draw(of.among(Row::of(values.data(), count)), position);
  return {best_[drawn.column].column, drawn.mass};
}

int64_t count_candidates(const Candidates& of) {
  ChunkBuffer<float> values;
  int64_t count = 0;
  for (int64_t begin = 0; begin < of.logits.columns; begin += kChunk) {
    count += of.kernels->collect(of.logits.part(begin, kChunk), of.threshold, of.max, values.data(),
                                 nullptr);
  }
  return count;
}

}  // namespace rollmark::cpu
