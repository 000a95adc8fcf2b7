// The steps of places.h, for a group of lanes that shares a row: a warp, or one thread of a CPU.
//
// A Group has `lane()` and `kLanes`; `sum` and `max` over its lanes; `sync`; a `table` of
// kPlaceTable integers, with the atomic `claim`, `lower` and `raise`; and the back end's own
// `capped` and `store`, so that a logit is capped and rounded as its other kernels do it.
#pragma once

#include "backends/common/places.h"

namespace rollmark {

inline constexpr int kPlaceTable = 2 * kMaxIds;

/// One row of a MatrixOperand.
struct List {
  const MatrixOperand& of;
  int64_t start;

  ROLLMARK_PORTABLE List(const MatrixOperand& matrix, int64_t row)
      : of(matrix), start(matrix.rows.offset(row)) {}

  ROLLMARK_PORTABLE int64_t integer(int64_t i) const {
    return of.rows.integer_at(start + i * of.column_stride);
  }
  ROLLMARK_PORTABLE float real(int64_t i) const {
    return of.rows.real_at(start + i * of.column_stride);
  }
};

/// A hash table from an id to the first place that has it. Which slot an id gets depends on the
/// lanes' race, but the answers do not.
template <class Group>
class FirstPlaces {
 public:
  ROLLMARK_PORTABLE FirstPlaces(const Group& group, const List& ids, int width)
      : group_(group), ids_(ids) {
    while (slots_ < 2 * width) slots_ *= 2;
    for (int slot = group.lane(); slot < slots_; slot += Group::kLanes) group.table[slot] = -1;
    group.sync();
  }

  ROLLMARK_PORTABLE void insert(int64_t id, int place) const {
    for (int slot = home(id);; slot = next(slot)) {
      const int held = group_.claim(group_.table[slot], place);
      if (held < 0) return;
      if (ids_.integer(held) == id) return group_.lower(group_.table[slot], place);
    }
  }

  /// After every lane's insertions and a sync.
  ROLLMARK_PORTABLE int find(int64_t id) const {
    for (int slot = home(id);; slot = next(slot)) {
      const int held = group_.table[slot];
      if (held < 0) return Places::kAbsent;
      if (ids_.integer(held) == id) return held;
    }
  }

 private:
  ROLLMARK_PORTABLE int home(int64_t id) const {
    return static_cast<int>(static_cast<uint64_t>(id) * 0x9E3779B97F4A7C15 >> 48) & (slots_ - 1);
  }
  ROLLMARK_PORTABLE int next(int slot) const { return (slot + 1) & (slots_ - 1); }

  const Group& group_;
  List ids_;
  int slots_ = 2;
};

template <class Group>
ROLLMARK_PORTABLE void run(const FindPlaces& step, int64_t row, const Group& group) {
  const Places& of = step.of;
  const LogpInputs& in = of.in;
  const bool supported = static_cast<bool>(of.support.rows);
  const List ids(of.ids, row);
  const List entries(supported ? of.support : of.ids, row);
  const int64_t empty = supported ? -1 : in.ignore_index;

  int scored = 0;
  for (int k = group.lane(); k < of.ids_per_row; k += Group::kLanes) {
    scored += ids.integer(k) != in.ignore_index ? 1 : 0;
  }
  const bool counts = group.max(scored) > 0 && (!in.mask || in.mask.integer(row) != 0);

  const FirstPlaces<Group> first(group, entries, of.width);
  for (int place = group.lane(); counts && place < of.width; place += Group::kLanes) {
    if (const int64_t id = entries.integer(place); id != empty) first.insert(id, place);
  }
  group.sync();

  for (int place = group.lane(); place < of.width; place += Group::kLanes) {
    const int64_t id = entries.integer(place);
    const bool used = first.find(id) == place;
    const bool here = used && id >= in.vocab_start && id - in.vocab_start < in.columns;
    const int64_t column = here ? id - in.vocab_start : -1;
    const int64_t at = row * of.width + place;
    of.columns[at] = static_cast<int32_t>(column);
    of.logits[at] = here && in.logits.rows ? List(in.logits, row).real(column) : 0;
    of.holders[at] = here ? 1 : used ? 0 : -1;
  }
  for (int k = group.lane(); k < of.ids_per_row; k += Group::kLanes) {
    const int64_t id = ids.integer(k);
    of.matches[row * of.ids_per_row + k] =
        counts && id != in.ignore_index ? first.find(id) : Places::kIgnored;
  }
  if (group.lane() > 0) return;
  const bool has_id_0 = supported && in.vocab_start == 0 && in.columns > 0;
  of.anchors[row] = !counts ? Places::kIgnored : has_id_0 ? 0 : Places::kAbsent;
}

/// One row's gathered logits. Every lane of the group makes one, and takes part in `others`.
template <class Group>
class GatheredRow {
 public:
  ROLLMARK_PORTABLE GatheredRow(const Places& of, int64_t row, const Group& group)
      : inverse_temperature(of.in.temperature.inverse(row)),
        group_(group),
        logits_(of.logits + row * of.width),
        holders_(of.holders + row * of.width),
        width_(of.width),
        softcap_(of.in.softcap) {
    float best = -kInfinity;
    int best_place = width_;
    for (int place = group.lane(); place < width_; place += Group::kLanes) {
      const float logit = fmaxf(logits_[place], -kInfinity);  // NaN ranks last.
      if (holders_[place] != 1 || (best_place < width_ && logit <= best)) continue;
      best = logit;
      best_place = place;
    }
    const float largest = group.max(best);
    const int first = -group.max(best == largest ? -best_place : -width_);
    if (first == width_) return;
    top = first;
    max = capped(top);
  }

  ROLLMARK_PORTABLE bool is_empty(int place) const { return holders_[place] < 0; }

  /// NaN for an id that is outside the vocabulary, or in two shards.
  ROLLMARK_PORTABLE float capped(int place) const {
    return holders_[place] == 1 ? group_.capped(logits_[place], softcap_) : kNaN;
  }

  /// The cap's derivative.
  ROLLMARK_PORTABLE float slope(int place) const {
    const float tanh = softcap_ > 0 ? capped(place) / softcap_ : 0;
    return fmaf(-tanh, tanh, 1);
  }

  /// Relative to the likeliest place's.
  ROLLMARK_PORTABLE float weight(int place) const {
    return place < 0 || is_empty(place) ? 0 : expf((capped(place) - max) * inverse_temperature);
  }

  /// The weight of all places but the likeliest.
  ROLLMARK_PORTABLE float others() const {
    float sum = 0;
    for (int place = group_.lane(); place < width_; place += Group::kLanes) {
      if (place != top) sum += weight(place);
    }
    return group_.sum(sum);
  }

  float inverse_temperature;
  int top = -1;  ///< The likeliest place, lowest first, if any has a logit.
  float max = -kInfinity;

 private:
  const Group& group_;
  const float* logits_;
  const float* holders_;
  int width_;
  float softcap_;
};

template <class Group>
ROLLMARK_PORTABLE void run(const ChooseAnchor& step, int64_t row, const Group& group) {
  const Places& of = step.of;
  const int top = GatheredRow<Group>(of, row, group).top;
  if (top < 0 || group.lane() > 0) return;
  if (const int32_t column = of.columns[row * of.width + top]; column >= 0)
    of.anchors[row] = column;
}

template <class Group>
ROLLMARK_PORTABLE void run(const Normalise& step, int64_t row, const Group& group) {
  const Places& of = step.of;
  const GatheredRow<Group> places(of, row, group);
  RowSummary all =
      of.support.rows
          ? RowSummary{places.max, places.weight(places.top) + places.others(), 0, places.max}
          : step.summary[row];
  if (is_nan(all.selected)) all.sum = kNaN;

  for (int k = group.lane(); k < of.ids_per_row; k += Group::kLanes) {
    const int place = of.matches[row * of.ids_per_row + k];
    float logp = 0;
    if (place == Places::kAbsent) logp = is_nan(all.sum) ? kNaN : -kInfinity;
    if (place >= 0) {
      // A head's two products may round the anchor's logit apart, and the sum has the dense one.
      const float selected = place == places.top ? all.selected : places.capped(place);
      logp = logp_of({all.max, all.sum, 0, selected}, places.inverse_temperature);
    }
    step.logp[row * of.ids_per_row + k] = logp;
  }
}

/// Sums the upstream gradients of each place's ids, in the ids' order, into `step.gradients`.
template <class Group>
ROLLMARK_PORTABLE void merge_upstream(const DifferentiatePlaces& step, int64_t row,
                                      const Group& group) {
  const Places& of = step.of;
  const int32_t* matches = of.matches + row * of.ids_per_row;
  int* first_id = group.table;
  int* last_id = group.table + of.width;
  for (int place = group.lane(); place < of.width; place += Group::kLanes) {
    first_id[place] = of.ids_per_row;
    last_id[place] = -1;
  }
  group.sync();
  for (int k = group.lane(); k < of.ids_per_row; k += Group::kLanes) {
    if (matches[k] < 0) continue;
    group.lower(first_id[matches[k]], k);
    group.raise(last_id[matches[k]], k);
  }
  group.sync();
  const List upstream(step.grad_logp, row);
  for (int place = group.lane(); place < of.width; place += Group::kLanes) {
    float sum = 0;
    for (int k = first_id[place]; k <= last_id[place]; ++k) {
      if (matches[k] == place) sum += upstream.real(k);
    }
    step.gradients[row * of.width + place] = sum;
  }
}

template <class Group>
ROLLMARK_PORTABLE void run(const DifferentiatePlaces& step, int64_t row, const Group& group) {
  const Places& of = step.of;
  const bool supported = static_cast<bool>(of.support.rows);
  const GatheredRow<Group> places(of, row, group);
  float* gradients = step.gradients + row * of.width;
  merge_upstream(step, row, group);

  // The likeliest place's upstream gradient is kept apart from the rest, as its weight is, so that
  // nothing is subtracted from 1.
  float at_top = 0;
  float rest = 0;
  int nonzero = 0;
  for (int place = group.lane(); place < of.width; place += Group::kLanes) {
    const float upstream = gradients[place];
    if (upstream == 0) continue;
    nonzero = 1;
    if (place == places.top) {
      at_top = upstream;
    } else {
      rest += is_nan(places.capped(place)) ? kNaN : upstream;
    }
  }
  at_top = group.sum(at_top);
  rest = group.sum(rest);
  const bool contributes = group.max(nonzero) > 0;
  const float others = supported ? places.others() : 0;
  const float sum = places.weight(places.top) + others;

  for (int place = group.lane(); place < of.width; place += Group::kLanes) {
    float by_capped = gradients[place];
    if (supported) {
      by_capped = place == places.top ? (at_top * others - rest) / sum
                                      : by_capped - (at_top + rest) * (places.weight(place) / sum);
    } else if (step.adds && place == places.top) {
      by_capped = 0;
    }
    gradients[place] = by_capped * places.inverse_temperature * places.slope(place);
    const bool writes = contributes && (!step.adds || gradients[place] != 0);
    step.columns[row * of.width + place] = writes ? of.columns[row * of.width + place] : -1;
  }
  if (group.lane() > 0) return;
  step.dense_upstream[2 * row] = at_top;
  step.dense_upstream[2 * row + 1] = LogpBackwardArgs::upstream(step.grad_logsumexp, row) - rest;
}

template <class Group>
ROLLMARK_PORTABLE void run(const ScatterGradients& step, int64_t row, const Group& group) {
  const Places& of = step.from.of;
  const GatheredRow<Group> places(of, row, group);
  const LogpBackwardArgs::Terms terms = step.dense.terms(row, places.inverse_temperature);
  for (int place = group.lane(); place < of.width; place += Group::kLanes) {
    const int32_t column = step.from.columns[row * of.width + place];
    if (column < 0) continue;
    float gradient = step.from.gradients[row * of.width + place];
    if (terms.constant != 0 || terms.slope != 0) {
      const float drop =
          fmaxf((places.capped(place) - terms.max) * places.inverse_temperature, -200.0F);
      gradient += expf(drop) * fmaf(drop, terms.slope, terms.constant) * places.slope(place);
    }
    group.store(step.dense.grad_logits, row, column, gradient);
  }
}

}  // namespace rollmark
