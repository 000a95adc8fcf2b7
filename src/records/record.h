#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace rollmark {

inline constexpr int kSchema = 1;

enum class Status : uint8_t { kPass, kBlocked, kOom, kFail, kPending };

inline constexpr std::string_view kStatusNames[] = {"pass", "blocked", "oom", "fail", "pending"};

inline std::string_view to_string(Status status) { return kStatusNames[static_cast<int>(status)]; }

/// Named sizes: batch, seq_len, vocab, hidden, ...
using Shape = std::map<std::string, int64_t, std::less<>>;
/// Settings that change the work: top_k, top_p, temperature, distribution, ...
using Params = std::map<std::string, std::variant<double, std::string>, std::less<>>;
/// Package to version.
using Peers = std::map<std::string, std::string>;
/// Keys that this release does not know, each with its value as JSON text.
using UnknownKeys = std::map<std::string, std::string, std::less<>>;

std::string format_setting(const Params::mapped_type& setting);

/// What is measured. Resume, compare and cross-hardware joins all match on the whole of it.
struct Case {
  std::string workload;
  std::string provider;
  std::optional<std::string> model;
  Shape shape;
  std::string dtype;
  Params params;

  std::partial_ordering operator<=>(const Case&) const = default;
  /// A size of its shape, or `otherwise` if it has none of that name.
  int64_t size(std::string_view name, int64_t otherwise) const {
    const auto found = shape.find(name);
    return found == shape.end() ? otherwise : found->second;
  }
  /// The rows that one call processes: batch * seq_len, or the batch of a decode step.
  int64_t tokens() const;
  /// For people: "logp-fused llama-3-8b batch=8 seq_len=512 vocab=128256 bfloat16".
  std::string describe() const;
};

/// Empty text is unknown or does not apply, and is stored as null.
struct Environment {
  std::string id;
  std::string device;
  std::string device_kind;  ///< "cpu", "cuda", "rocm", "xpu" or "npu".
  std::optional<int> device_index;
  std::string architecture;
  std::string compute_capability;
  std::optional<double> memory_gb;
  std::string driver;
  std::string runtime;
  std::string pytorch;
  std::string commit;
  std::optional<bool> dirty;
  std::string date;  ///< ISO 8601, UTC, to the second.
  std::string os;
  std::string cpu;
  std::optional<int> cpu_threads;
  std::string compiler;
  Peers peers;
  UnknownKeys unknown;

  std::partial_ordering operator<=>(const Environment&) const = default;
};

/// The value for `date`, now.
std::string utc_now();

/// The value for `id`: a readable slug of the device, driver, runtime and PyTorch version.
std::string environment_id(const Environment& environment);

/// The part of a sweep that one of several processes measured.
struct Share {
  std::string sweep;  ///< A digest of the cases and how they were dealt.
  /// Tells apart the starts of one sweep. Empty for rows that were measured later, to fill a gap.
  std::string launch;
  int rank = 0;
  int ranks = 1;
  int busy_ranks = 1;  ///< The ranks from 0 that have a case. The shares of the rest are empty.
  int rows = 0;        ///< What this share holds once it is finished.
  UnknownKeys unknown;

  std::partial_ordering operator<=>(const Share&) const = default;
};

/// Which version of a user's own code was measured. What is not known stays empty.
struct Source {
  std::string name;  ///< Of its package, or of its repository's folder.
  std::string commit;
  std::optional<bool> dirty;
  std::string version;  ///< Of an installed package.
  UnknownKeys unknown;

  std::partial_ordering operator<=>(const Source&) const = default;
};

/// No call that does all its work takes less than this share of the floor.
inline constexpr double kLeastShareOfFloor = 0.9;

/// One result with its proof. A figure that was not measured is absent.
struct Record {
  Case what;
  std::string backend;
  Status status = Status::kPending;
  std::string limitation;

  std::optional<double> latency_ms;
  std::vector<double> samples_ms;
  std::optional<int64_t> warmup;  ///< Untimed calls before the first sample.
  std::string timer;
  std::optional<double> call_ms;
  std::optional<double> tokens_per_sec;
  std::optional<double> tflops;
  std::optional<double> floor_ms;
  std::optional<double> clock_mhz;

  std::optional<double> peak_vram_gb;
  std::optional<double> extra_vram_gb;
  std::optional<double> predicted_gb;  ///< The planner's figure for peak_vram_gb.

  std::optional<double> max_error;
  std::optional<int64_t> verified_rows;
  std::string verified;  ///< In words: which outputs, and on which inputs.

  bool smoke = false;         ///< From --smoke, and so not publishable.
  std::string imported_from;  ///< The other tool that measured it; empty if we did.
  std::string command;
  std::optional<Share> share;
  Environment environment;
  UnknownKeys unknown;
  std::string code_digest;  ///< Of the measured code that the commit does not identify.
  std::optional<Source> provider_source;  ///< Only of a user's kernel, from --provider.
  std::optional<Source> workload_source;  ///< Only of a user's workload, from --workload-file.

  std::partial_ordering operator<=>(const Record&) const = default;
};

}  // namespace rollmark
