#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/setting.h"
#include "records/record.h"
#include "shapes/profile.h"

namespace rollmark::bench {

/// The provider that the C++ worker serves: our own kernels. The Python worker serves every other.
inline constexpr std::string_view kFused = "fused";

/// The sizes of one point of a sweep, from which a workload makes its shape.
struct Point {
  const ModelProfile& model;
  int64_t batch;
  int64_t seq_len;  ///< 1 for a decode step.
  int64_t vocab;    ///< The model's, unless shapes are explicit.

  /// The model, with that vocabulary.
  ModelProfile profile() const;
};

enum class Ladder : uint8_t { kTokens, kDecode };

/// What a prediction of memory may depend on.
enum class Hardware : uint8_t { kHopper, kOtherGpu, kCpu };

/// How a dashboard presents a workload.
struct Heading {
  std::string title{};  ///< If empty, the workload's name.
  std::string description{};
  int position = 100;  ///< Lower comes first; equals go by name.
};

class Problem;

/// A job that providers implement. It never times, prints or names a vendor.
class Workload {
 public:
  virtual ~Workload() = default;

  virtual Heading heading() const { return {}; }
  virtual Ladder ladder() const = 0;
  /// Which of "native", "compiled" and "fused" it has, in that order. Peers declare themselves.
  virtual std::vector<std::string> providers() const = 0;
  virtual std::vector<Setting> settings() const { return {}; }
  /// Why this model has no such step, if so. Nothing below is asked of such a model.
  virtual std::optional<std::string> absent_from(const ModelProfile& /*model*/) const { return {}; }
  /// Points that give the same shape are one case.
  virtual Shape shape(const Point& point) const = 0;
  /// The predicted peak_vram_gb of the case's provider, in bytes. For one that is not among
  /// `providers`, the least that any could take: the inputs and the outputs.
  virtual int64_t peak_bytes(const Case& of) const = 0;
  /// The same, for a workload where it depends on the hardware.
  virtual int64_t peak_bytes_on(const Case& of, Hardware /*hardware*/) const {
    return peak_bytes(of);
  }
  /// What the user should know about those predictions; usually empty.
  virtual std::string note() const { return {}; }

  /// Absent unless it is written in Python. Then its file, which is empty if it is built in.
  virtual std::optional<std::string> python_file() const { return {}; }
  bool is_users() const { return !python_file().value_or("").empty(); }

  /// Inputs, outputs, reference, tolerance and floor of one case.
  virtual std::unique_ptr<Problem> problem(const Case& of) const = 0;
};

/// Sorted. Each file in workloads/ and in python/rollmark/workloads/ defines a built-in one.
std::vector<std::string> workload_names();
/// Null if there is none of that name.
const Workload* find_workload(std::string_view name);

/// Adds those of a user's Python file, and returns their names. They replace built-in Python ones
/// of the same names. Throws InvalidArgument.
std::vector<std::string> add_workloads(const std::string& file);

/// A line of `WORKLOADS` in python/rollmark/providers/NAME.py, where `Scratch` explains the
/// figures. The build copies these lines, so that planning needs no Python.
struct Peer {
  std::string_view provider;
  std::string_view workload;
  double logits = 0;
  double float32_logits = 0;
  int64_t rows = INT64_MAX;
};

/// Every built-in provider of a workload: its baselines, then the peers, then ours.
std::vector<std::string> providers_of(std::string_view workload);

/// The workload's prediction for the case, with the scratch memory that a peer declares.
int64_t predicted_bytes(const Case& of, Hardware hardware = Hardware::kHopper);

/// The settings of every workload, each name once.
std::vector<Setting> all_settings();

/// The case's value of a setting of its workload, or the default if its params leave it out.
Value setting(const Case& of, std::string_view name);
/// The same, where it is a number, and where it is a word.
double number(const Case& of, std::string_view name);
bool is_set_to(const Case& of, std::string_view name, const std::string& word);

}  // namespace rollmark::bench
