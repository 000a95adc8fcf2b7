#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "records/record.h"
#include "shapes/profile.h"

namespace rollmark::bench {

using Value = Params::mapped_type;

/// The numbers that a setting or a flag takes.
struct Range {
  enum class Kind : uint8_t {
    kReal,
    kAboveLeast,  ///< Real, with `least` itself left out.
    kWhole,
    kBytes,  ///< "48GiB", "512 MiB", "1.5G" or "0". Every unit is a power of 1024.
  };

  double least;
  double most;
  Kind kind = Kind::kReal;

  /// Absent unless the text is such a number.
  std::optional<double> parse(std::string_view text) const;
  /// Text that `parse` takes back.
  std::string format(double number) const;
  /// For messages: "a whole number from 1 to 10".
  std::string describe() const;
};

/// Something other than a size that changes a workload's work. The flag, the entry in the case's
/// params, the reproduction command and the keyword of Python providers follow from this.
struct Setting {
  std::string name;  ///< "top_k", whose flag is --top-k. Workloads that share a name declare alike.
  Value default_value;
  std::string help;
  std::optional<Range> numbers{};
  std::vector<std::string> words{};  ///< What it takes besides those numbers, in lower case.
  /// Whether Python providers get it as a keyword. Not if it only shapes the inputs.
  bool is_keyword = true;
  /// Whether params hold it at its default too. On a new setting that would make every stored case
  /// a different one, and give a keyword to providers that do not expect it.
  bool always_recorded = false;
  /// Whether even a short label of a case names it at its default.
  bool always_named = false;
  /// If given, the one provider that has it. The others are measured once, without it.
  std::string provider{};
  /// If given, the field of a profile that replaces the default, for a model that has it.
  std::optional<double> ModelProfile::*of_model = nullptr;

  std::string flag() const;
  /// What a case of this model has unless the flag is given.
  Value default_for(const ModelProfile& model) const;
  /// Absent unless the setting takes that text.
  std::optional<Value> parse(std::string_view text) const;
  std::string format(const Value& value) const;
  /// For messages: "off or a number from 1 to 1000".
  std::string describe() const;
};

}  // namespace rollmark::bench
