#pragma once

#include "bench/worker/problem.h"

namespace rollmark::bench {

enum class Coverage : uint8_t {
  kFirstRows,
  /// Every row of a small problem. Of a large one, rows from all over, with the first and the last.
  kFull,
};

/// Throws WrongAnswer unless these are as many, and of the shapes and types, as asked for.
void check_form(const Problem& problem, std::span<const Buffer> outputs);

/// Throws WrongAnswer if an output that is cheap to read whole holds NaN or poison.
void search_if_small(const Reader& output);

/// Holds outputs of the right form against the reference, on all cores. The device must be idle.
Finding verify(Runtime& runtime, const Problem& problem, std::span<const Buffer> inputs,
               std::span<const Buffer> outputs, Coverage coverage);

/// What is wrong with the outputs of that call of a challenge, after "The provider "; empty if
/// nothing is.
std::string fault_in(const Challenge& challenge, int64_t call, Runtime& runtime,
                     const Problem& problem, std::span<const Buffer> inputs,
                     std::span<const Buffer> outputs);

/// Readers of a problem's inputs.
std::vector<Reader> read_inputs(Runtime& runtime, const Problem& problem,
                                std::span<const Buffer> inputs, bool whole = false);

/// How many threads to give a job of so many shares: at least one, and no more than the cores.
int64_t threads_for(int64_t shares);

/// Calls visit(thread, item) for each of `items`, which the threads take in turn. Once all have
/// ended, throws what one of them threw.
void parallel_for(int64_t items, int64_t threads,
                  const std::function<void(int64_t, int64_t)>& visit);

}  // namespace rollmark::bench
