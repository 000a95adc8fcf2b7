// What linear_logp does for each row, around the kernels that work on a chunk of float32 logits.
//
// The gradient at the id is proportional to 1 - p, which a subtraction loses once p is near 1. So
// the forward pass sums the other columns apart from the id's, and keeps their share: the
// complement.
#pragma once

#include <variant>

#include "backends/common/logp_args.h"

namespace rollmark {

/// The gradient by the logit of a contributing row's id. `complement` may be null.
ROLLMARK_PORTABLE float gradient_at_id(const LogpBackwardArgs& args, int64_t row,
                                       const float* complement) {
  const float inverse_temperature = args.in.row(row).inverse_temperature;
  const LogpBackwardArgs::Terms terms = args.terms(row, inverse_temperature);
  const RowSummary of = args.summary[row];
  const float drop = fmaxf((of.selected - of.max) * inverse_temperature, -200.0F);
  const float weight = expf(drop);
  const float others = complement != nullptr ? complement[row] : 1 - weight / of.sum;
  float by_capped = terms.selected * others + terms.slope * weight * (drop - of.weighted / of.sum);
  if (args.grad_logsumexp) {
    by_capped += args.grad_logsumexp.real(row) * inverse_temperature * weight / of.sum;
  }
  const float tanh = args.in.softcap > 0 ? of.selected / args.in.softcap : 0;
  return by_capped * fmaf(-tanh, tanh, 1);
}

/// Before selected_logp: moves the id's logit out of the chunk, if it is there.
struct TakeId {
  LogpInputs chunk;
  float* taken = nullptr;  ///< The capped logit, or NaN.

  ROLLMARK_PORTABLE void operator()(int64_t row) const {
    const int64_t column = chunk.row(row).column;
    taken[row] = kNaN;
    if (column < 0) return;
    float& logit = chunk.logits.rows.at<float>(row)[column];
    // A NaN stays, to spoil the row's sum.
    if (is_nan(logit)) return;
    taken[row] = soft_capped(logit, chunk.softcap);
    logit = -kInfinity;
  }
};

/// After selected_logp: adds the chunk to `others`, and writes the outputs for the columns so far.
struct MergeChunk {
  LogpArgs args;
  const RowSummary* chunk = nullptr;
  const float* taken = nullptr;
  RowSummary* others = nullptr;  ///< Its sums leave out the id.
  float* complement = nullptr;   ///< Optional.
  bool first = false;

  ROLLMARK_PORTABLE void operator()(int64_t row) const {
    const LogpInputs::Row settings = args.in.row(row);
    if (complement != nullptr) complement[row] = 1;
    if (!settings.counts) return args.store_skipped(row);
    const float inverse_temperature = settings.inverse_temperature;

    RowSummary rest = first ? RowSummary{-kInfinity, 0, 0, kNaN} : others[row];
    add(rest, chunk[row], inverse_temperature);
    if (!is_nan(taken[row])) {
      rest.selected = taken[row];
      // The cap turned the -inf that was left in the id's place into a logit that counted.
      if (args.in.softcap > 0) add(rest, {-args.in.softcap, -1, 0, 0}, inverse_temperature);
    }
    others[row] = rest;

    RowSummary all = rest;
    if (rest.selected > -kInfinity) {
      // Its sum is 1, or NaN for a logit of +inf, as in the kernels.
      add(all, {rest.selected, 1 + 0 * rest.selected, 0, 0}, inverse_temperature);
      const float share = expf((rest.max - all.max) * inverse_temperature) / all.sum;
      if (complement != nullptr) complement[row] = rest.sum * share;
    }
    if (args.entropy == nullptr) all.weighted = 0;
    args.store(row, all, inverse_temperature);
  }

 private:
  ROLLMARK_PORTABLE static void add(RowSummary& to, const RowSummary& more,
                                    float inverse_temperature) {
    const RowSummary parts[2] = {to, more};
    to = {fmaxf(to.max, more.max), 0, 0, to.selected};
    for (const RowSummary& part : parts) {
      // Bounded, since a part that holds nothing but -inf would give -inf * 0.
      const float drop = fmaxf((part.max - to.max) * inverse_temperature, -200.0F);
      const float factor = expf(drop);
      to.sum += part.sum * factor;
      to.weighted += (part.weighted + drop * part.sum) * factor;
    }
  }
};

/// After selected_logp_backward: replaces the chunk's gradient at the id by the exact one.
struct PlaceId {
  LogpBackwardArgs chunk;
  const float* complement = nullptr;

  ROLLMARK_PORTABLE void operator()(int64_t row) const {
    const int64_t column = chunk.in.row(row).column;
    if (column < 0 || !chunk.contributes(row)) return;
    chunk.grad_logits.rows.at<float>(row)[column] = gradient_at_id(chunk, row, complement);
  }
};

using RowStep = std::variant<TakeId, MergeChunk, PlaceId>;

}  // namespace rollmark
