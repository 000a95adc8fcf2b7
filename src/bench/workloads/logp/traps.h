#pragma once

#include <array>

#include "bench/worker/challenge.h"
#include "records/record.h"

// Rows that real models produce and random inputs do not. The workloads over logits and those over
// a head each build these same rows from their own inputs.
namespace rollmark::bench {

/// A row whose logits, once scaled, are `shift` plus normal noise, but for one raised column.
struct Trap {
  std::string what;  ///< Follows "a row with".
  int64_t id = 0;
  std::optional<int64_t> raised{};  ///< One of `special_columns`.
  double raised_logit = 0;
  double shift = 0;
  double deviation = 1;
  double upstream = 1;  ///< As a multiple of the usual upstream gradient.
  bool has_empty_places = false;
  bool repeats_its_id = false;
};

/// The first, a middle one and the last.
std::array<int64_t, 3> special_columns(int64_t vocab);

/// Those with logits of the usual size.
std::vector<Trap> ordinary_traps(const Case& of, bool trains, int64_t ids_per_row);
/// Those with logits whose exponentials float32 cannot hold.
std::vector<Trap> extreme_traps(const Case& of);

/// Spreads traps over the rows that may be used. Each map serves one call, and there are several if
/// the rows are few.
std::vector<std::map<int64_t, Trap>> place(const std::vector<Trap>& traps,
                                           std::span<const int64_t> usable_rows);

/// A trap's row of the token ids, and of the support if the case has one.
struct TrapIds {
  std::vector<double> tokens;
  std::vector<double> support;
};
TrapIds ids_of(const Trap& trap, const Case& of, int64_t ids_per_row);

/// Standard normal values.
std::vector<double> noise(int64_t count, uint64_t seed, uint64_t stream);

/// Adds the patches that fill `count` elements with `values`, over and over.
void add_tiling(std::vector<Patch>& patches, int input, int64_t first, int64_t count,
                const std::vector<double>& values);

}  // namespace rollmark::bench
