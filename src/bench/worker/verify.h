#pragma once

#include "bench/worker/problem.h"

namespace rollmark::bench {

enum class Coverage : uint8_t {
  kFirstRows,
  /// Every row of a small problem. Of a large one, rows from all over, with the first and the last.
  kFull,
};

struct Verdict {
  std::string fault;  ///< Follows "The provider "; empty if there is none.
  double max_error = 0;
  int64_t rows = 0;
};

/// Throws WrongAnswer unless these are as many, and of the shapes and types, as asked for.
void check_form(const Problem& problem, std::span<const Buffer> outputs);

/// Throws WrongAnswer if an output that is cheap to read whole holds NaN or poison.
void search_if_small(const Reader& output);

/// Holds outputs of the right form against the reference, on all cores. The device must be idle.
Verdict verify(Runtime& runtime, const Problem& problem, std::span<const Buffer> inputs,
               std::span<const Buffer> outputs, Coverage coverage);

/// How many threads to give a job of so many shares: at least one, and no more than the cores.
int64_t threads_for(int64_t shares);

/// Calls visit(thread, item) for each of `items`, which the threads take in turn. Once all have
/// ended, throws what one of them threw.
void parallel_for(int64_t items, int64_t threads,
                  const std::function<void(int64_t, int64_t)>& visit);

}  // namespace rollmark::bench
