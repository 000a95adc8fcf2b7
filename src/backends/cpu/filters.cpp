// The peaks are some of the row's logits, so a threshold that keeps enough of them keeps enough of
// the row. It is quickly found, and usually keeps little more than the true one.
#include "backends/cpu/filters.h"

#include "backends/common/sample_args.h"
#include "backends/cpu/threshold.h"

namespace rollmark::cpu {
namespace {

float lowest_with_share(const Candidates& of, float share) {
  return lowest_logit_with_share(share, of.max, of.scaling.inverse_temperature, of.scaling.softcap);
}

}  // namespace

void Filters::top_k(int64_t k) {
  if (k <= peaks_.columns) raise_threshold(threshold_by_count(left_.among(peaks_), k));
  raise_threshold(threshold_by_count(left_, k));
}

void Filters::top_p(float p, double mass) {
  const double kept = p * mass;
  const double dropped = (1.0 - p) * mass;
  // Logits this light hold only a sliver of the dropped mass between them, so none of them stays.
  const double too_light = dropped / 4 / static_cast<double>(left_.logits.columns);
  left_.threshold =
      std::max(left_.threshold, lowest_with_share(left_, static_cast<float>(too_light)));
  if (!listed_ && left_.mass(peaks_) >= kept) {
    raise_threshold(threshold_by_mass(left_.among(peaks_), kept, dropped));
  }
  raise_threshold(threshold_by_mass(left_, kept, dropped));
}

void Filters::min_p(float p) {
  raise_threshold(std::max(left_.threshold, lowest_with_share(left_, p)));
}

int64_t Filters::first_largest() {
  left_.threshold = left_.max;
  fill_list(0);
  return columns_[0];
}

void Filters::raise_threshold(float to) {
  left_.threshold = to;
  if (listed_) return;
  const int64_t count = fill_list(kListed);
  listed_ = count <= kListed;
  if (listed_) left_.logits = Row::of(values_.data(), count);
}

int64_t Filters::fill_list(int64_t limit) {
  int64_t count = 0;
  for (int64_t begin = 0; begin < left_.logits.columns && count <= limit; begin += kChunk) {
    int64_t added = left_.kernels->collect(left_.logits.part(begin, kChunk), left_.threshold,
                                           left_.max, &values_[count], &columns_[count]);
    for (; added > 0; --added) columns_[count++] += static_cast<int32_t>(begin);
  }
  return count;
}

}  // namespace rollmark::cpu
