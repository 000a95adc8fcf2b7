#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/workload.h"
#include "rollmark/tensor.h"
#include "shapes/profile.h"
#include "shapes/target.h"

// Everything outside a worker process: what to measure, the workers that do it, and the proof that
// is added to their results.
namespace rollmark::sweep {

inline constexpr int64_t kMaxCases = 10'000;
inline constexpr int64_t kMaxTokens = (int64_t{1} << 31) - 1;
inline constexpr int64_t kMaxVocab = int64_t{1} << 24;
/// Tokens times vocabulary: far past any device, yet its size in bytes cannot overflow.
inline constexpr int64_t kMaxLogits = int64_t{1} << 50;
inline constexpr int kMaxRanks = 1'000'000;
inline constexpr bench::Range kMemoryLimits{1, 0x1p50, bench::Range::Kind::kBytes};
inline constexpr double kDefaultTimeoutSeconds = 600;

using bench::kFused;

/// This process's place among those that share a sweep.
struct Placement {
  enum class Launcher : uint8_t { kNone, kTorchrun, kSrun };

  Launcher launcher = Launcher::kNone;
  int rank = 0;
  int ranks = 1;
  int local_rank = 0;
  std::string job{};  ///< The launcher's name for this start, if it gives one.

  bool is_shared() const { return ranks > 1; }
};

/// One provider of one workload.
struct Choice {
  std::string workload;
  std::string provider;
  std::string source;         ///< That of --provider for a user's, else empty.
  bool if_available = false;  ///< Implied by a bare workload, and not asked for by name.

  bool operator==(const Choice&) const = default;
  /// As --workloads takes it.
  std::string name() const { return workload + '-' + provider; }
};

/// The file or module in the source of a user's provider.
inline std::string place_of(const std::string& source) {
  return source.substr(0, source.rfind(':'));
}

struct ModelChoice {
  ModelProfile profile;
  std::string argument;  ///< What --model was given; empty for the default.
};

/// What `run` or `plan` was asked for, already validated. An empty list was not given.
struct Request {
  std::optional<Device> device;
  bool device_has_index = false;  ///< Then it overrides the launcher's choice.
  std::string dtype = "bfloat16";
  std::vector<Choice> choices;
  std::vector<ModelChoice> models;

  std::vector<int64_t> batch_sizes;
  std::vector<int64_t> seq_lens;
  std::vector<int64_t> vocab_sizes;
  std::vector<int64_t> tokens;
  std::vector<int64_t> decode_batches;

  /// The values to sweep, by the setting's name.
  std::map<std::string, std::vector<bench::Value>> settings;

  std::vector<Target> targets;
  std::optional<int64_t> memory_limit_bytes;

  uint64_t seed = 0;
  std::optional<int64_t> warmup;
  std::optional<int64_t> repeat;
  double timeout_seconds = kDefaultTimeoutSeconds;
  bool smoke = false;
  Placement placement;

  std::optional<std::filesystem::path> output_dir;
  std::optional<std::filesystem::path> resume;
  bool verbose = false;  ///< What workers print goes to stderr.

  bool has_explicit_shapes() const {
    return !batch_sizes.empty() || !seq_lens.empty() || !vocab_sizes.empty();
  }
};

}  // namespace rollmark::sweep
