#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "bench/worker/evidence.h"

namespace rollmark::bench {

/// Values that replace a stretch of one input.
struct Patch {
  int input;
  int64_t first;  ///< The element at which they start.
  std::vector<double> values;
  int64_t copies = 1;  ///< How often they are written, end to end.
};

/// The timed inputs with a few stretches replaced, so as to expose bugs that random values hide.
/// The provider is called on them, untimed. The patches stay, under those of the next challenge.
struct Challenge {
  std::vector<Patch> patches;
  /// The rows that Problem::check judges, each with words for a message: "a likely token".
  std::map<int64_t, std::string> rows{};
  /// If given, judges what no single row shows, after each call (numbered from 0). Throws
  /// WrongAnswer.
  std::function<void(const Evidence&, int64_t call)> check{};
  int64_t calls = 1;
  /// If given, more patches for each call, such as new seeds.
  std::function<std::vector<Patch>(int64_t call)> vary{};
  /// If given, takes the place of Problem::expect.
  std::function<std::any(const Evidence&, std::span<const int64_t> checked)> expect{};
};

/// Writes a patch into its input, which is one of these.
void apply(Runtime& runtime, const Patch& patch, std::span<const Buffer> inputs);

}  // namespace rollmark::bench
