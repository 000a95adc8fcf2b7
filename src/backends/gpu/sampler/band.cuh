// The fast path for top-p alone, and for a top-k that is too large for a shortlist. One more pass
// weighs the logits above a guessed band, and lists those inside it. The exact cut is then found in
// the list, or else shown to lie outside the band.
#pragma once

#include "backends/gpu/sampler/guess.cuh"
#include "backends/gpu/sampler/threshold.cuh"

namespace rollmark::gpu {

template <class T>
struct ListedLogits {
  using Bits = typename Vector<T>::Bits;
  static constexpr int kMost = BandList::kBytes / sizeof(Bits);

  ROLLMARK_DEVICE static Bits* in(Scratch& of) { return reinterpret_cast<Bits*>(of.band.logits); }
  ROLLMARK_DEVICE static float at(int i) { return Vector<T>::widen(in(scratch)[i]); }
};

/// Appends the logits that the bits of `hits` mark to the leader's list. A tile's entries lie
/// together and in a fixed order, so sums over them repeat exactly. Called by a whole warp.
template <class T>
ROLLMARK_DEVICE void list_tile(const Row<T> row, int index, unsigned hits, Scratch& leader) {
  const int running = running_sum(__popc(hits));
  const int count = warp_count(__popc(hits));
  int slot = 0;
  if (lane_index() == 0) {
    slot = atomicAdd(&leader.listed_logits, count);
    leader.band.runs[index] = {static_cast<uint16_t>(slot), static_cast<uint16_t>(slot + count)};
  }
  slot = from_lane(slot, 0) + running - __popc(hits);
  if (slot + __popc(hits) > ListedLogits<T>::kMost) return;
  while (hits != 0) {
    ListedLogits<T>::in(leader)[slot++] =
        row.data[Tile<T>::column(index, take_lowest(hits)) * row.stride];
  }
}

/// Gives the leader the logits inside the band, and each span's weight above it.
template <bool kCounts, class T, bool kCapped>
ROLLMARK_DEVICE void list_band(const ScannedRow<T, kCapped>& in, Band band) {
  Scratch& leader = in.team.in_block(0, scratch);
  const Softmax<kCapped> softmax = in.softmax;
  unsigned count_above = 0;
  // Backwards, since what the scan read last is likeliest to be in the cache.
  for (int span = in.spans.count - 1 - in.team.warp(); span >= 0; span -= in.team.warps()) {
    const float max = span_partials[span].max;
    const float origin = softmax.origin(max);
    float above[2] = {};
    for (int index = in.spans.first_tile(span); index < in.spans.end_tile(span); ++index) {
      unsigned hits = 0;
      if (max >= band.low) {
        const Tile<T> tile = in.row.tile(index);
        const auto classify = [&](bool any_above) {
#pragma unroll
          for (int i = 0; i < Tile<T>::kSize; ++i) {
            const bool is_above = any_above && tile[i] >= band.high;
            const float weight = softmax.weight(tile[i], origin);
            above[i % 2] = pinned(is_above ? above[i % 2] + weight : above[i % 2]);
            if constexpr (kCounts) count_above = pinned(count_above + is_above);
            hits = pinned(hits | (tile[i] >= band.low && !is_above ? 1U << i : 0));
          }
        };
        // Two versions, so that a span with nothing above the band computes no weights.
        max >= band.high ? classify(true) : classify(false);
      }
      list_tile(in.row, index, hits, leader);
    }
    const float sum = warp_sum(above[0] + above[1]);
    if (lane_index() == 0) leader.band.above[span] = sum;
  }
  if constexpr (kCounts) {
    const int count = warp_count(count_above);
    if (lane_index() == 0) atomicAdd(&leader.above_band, count);
  }
  in.team.sync();
}

/// The lowest logit from `threshold` up that is within the quota, or NaN if the list cannot tell.
template <class T, bool kCapped>
ROLLMARK_DEVICE float cut_in_band(const ScannedRow<T, kCapped>& in, Band band, float threshold,
                                  Quota quota) {
  const Softmax<kCapped> softmax = in.softmax;
  const float origin = in.origin();
  const auto weight = [&](float logit) { return softmax.weight(logit, origin); };
  Amount above = 0;
  if (band.high < kInfinity) {
#pragma unroll 1
    for (int span = lane_index(); span < in.spans.count; span += kLanes) {
      above += quota.amount(scratch.band.above[span] * weight(span_partials[span].max));
    }
    above = warp_total(above);
  }
  const int count = scratch.listed_logits;
  if (count > ListedLogits<T>::kMost || above > quota.most) return kNaN;

  // Whole vectors are read, so the last is padded with +inf, which falls in no bin.
  constexpr int kSize = Vector<T>::kSize;
  if (threadIdx.x < kSize && count + threadIdx.x < ListedLogits<T>::kMost) {
    ListedLogits<T>::in(scratch)[count + threadIdx.x] = Vector<T>::narrow(kInfinity);
  }
  const auto fill = [&](auto bin_of) {
#pragma unroll 1
    for (int i = threadIdx.x; i * kSize < count; i += kSamplerThreads) {
      histogram.add(bit_copy<Vector<T>>(scratch.band.logits[i]), bin_of,
                    [&](float logit) { return quota.amount(weight(logit)); });
    }
  };
  Bracket bracket{Keys<T>::of(band.low), Keys<T>::of(fminf(band.high, in.whole.max)),
                  quota.most - above};
  do {
    bracket = narrowed<T>(Team{1, 0}, bracket, fill);
    if (bracket.all_fit) return band.low == threshold ? threshold : kNaN;
  } while (bracket.low < bracket.high);
  return Keys<T>::value(bracket.low);
}

/// Makes the spans' sums those of the logits from `cut` up, from the list and not from the row.
template <class T, bool kCapped>
ROLLMARK_DEVICE void keep_listed_from(const ScannedRow<T, kCapped>& in, float cut) {
  constexpr int kGroup = 4;  // Lanes for each span.
  // Shuffles need whole warps, so the last turn works on unused spans too.
  static_assert(kMaxSpans % (kSamplerThreads / kGroup) == 0);
  for (int first = 0; first < in.spans.count; first += kSamplerThreads / kGroup) {
    const int span = first + threadIdx.x / kGroup;
    const Softmax<kCapped> softmax = in.softmax;
    const float origin = softmax.origin(span_partials[span].max);
    float sum = 0;
    for (int index = in.spans.first_tile(span); index < in.spans.end_tile(span); ++index) {
      const BandList::Run run = scratch.band.runs[index];
#pragma unroll 2
      for (int i = run.first + threadIdx.x % kGroup; i < run.end; i += kGroup) {
        const float logit = ListedLogits<T>::at(i);
        sum += logit >= cut ? softmax.weight(logit, origin) : 0;
      }
    }
    sum = warp_sum<kGroup>(sum);
    if (threadIdx.x % kGroup == 0) span_partials[span].sum = scratch.band.above[span] + sum;
  }
}

/// In registers these would spill, and spills are slow here: a team's barrier empties the L1 cache.
struct BandSearch {
  Quota quota;
  Band band;
  float result;  ///< Holds the first threshold, until a wrong guess makes it NaN.
};

static __shared__ BandSearch search;

/// Makes the leader's span sums those of what a quota keeps from `threshold` up, and gives the
/// leader the lowest such logit. Gives every block NaN, and changes nothing, if the guess was
/// wrong. With kCounts it adds to the leader's `above_band`, and a wrong guess leaves both counts
/// 0.
template <bool kCounts, class T, bool kCapped, class MakeQuota, class Guess>
ROLLMARK_DEVICE float keep_by_band(const ScannedRow<T, kCapped>& in, float threshold,
                                   MakeQuota make_quota, Guess guess) {
  if (in.spans.tiles > BandList::kMaxTiles) return kNaN;
  if (threadIdx.x == kSamplerThreads - 1) {
    search.quota = make_quota();
    search.result = threshold;
  }
  in.team.arrive();
  const Band guessed = guess();
  if (threadIdx.x == 0) search.band = guessed;
  // The list shares its memory with the slices' maxima, so the leader must have received those.
  in.team.meet();
  list_band<kCounts>(in, guessed);
  if (in.team.leads()) {
    const float cut = cut_in_band(in, search.band, search.result, search.quota);
    if (!isnan(cut)) {
      in.team.arrive();  // The other blocks wait in the `sync` below, and may now leave.
      keep_listed_from(in, cut);
      in.team.meet();
      __syncthreads();
      return cut;
    }
    __syncthreads();
    if (kCounts && threadIdx.x == 0) scratch.above_band = scratch.listed_logits = 0;
    if (threadIdx.x < in.team.size) in.team.in_block(threadIdx.x, search.result) = kNaN;
  }
  in.team.sync();
  return search.result;
}

/// keep_by_band for top-p, of logits that weigh `sum` in all.
template <bool kCounts, class T, bool kCapped>
ROLLMARK_DEVICE_COLD float keep_top_p(const ScannedRow<T, kCapped>& in, float threshold, float sum,
                                      float top_p) {
  return keep_by_band<kCounts>(
      in, threshold, [&] { return Quota::top_p(top_p, sum); },
      [&] { return guess_top_p(in, threshold, (1 - top_p) * sum); });
}

/// keep_by_band for top-k. Its list then holds all that top-p and min-p need, so the leader applies
/// those too.
template <bool kCounts, class T, bool kCapped>
ROLLMARK_DEVICE_COLD float keep_top_k(const ScannedRow<T, kCapped>& in, const SampleRow& settings) {
  const float cut = keep_by_band<kCounts>(
      in, -kLargestFloat, [&] { return Quota::top_k(settings.top_k); },
      [&] { return guess_top_k(in, static_cast<int>(settings.top_k)); });
  if (isnan(cut) || !in.team.leads()) return cut;
  float threshold = cut;
  if (settings.top_p < 1) {
    threshold =
        cut_in_band(in, {cut, kInfinity}, cut, Quota::top_p(settings.top_p, in.merged().sum));
  }
  threshold = fmaxf(threshold, in.min_p_threshold(settings.min_p));
  if (threshold > cut) keep_listed_from(in, threshold);
  __syncthreads();
  return threshold;
}

}  // namespace rollmark::gpu
