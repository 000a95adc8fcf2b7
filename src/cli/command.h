#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rollmark::cli {

inline constexpr int kExitDone = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;

/// A flag ("--output") or a positional argument ("FILES").
struct Option {
  enum class Takes : uint8_t { kNothing, kOne, kMany };

  std::string name;
  Takes takes;
  std::string help;
  std::string value_name{};  ///< Shown by --help: "FILE".
};

/// What the user gave, as text, by option name.
class Arguments {
 public:
  void set(const std::string& name, std::vector<std::string> values) {
    given_[name] = std::move(values);
  }

  bool has(std::string_view name) const { return given_.contains(name); }

  std::vector<std::string> values(std::string_view name) const {
    const auto found = given_.find(name);
    return found == given_.end() ? std::vector<std::string>{} : found->second;
  }

  /// The last one, if the option was repeated.
  std::optional<std::string> value(std::string_view name) const {
    const std::vector<std::string> all = values(name);
    return all.empty() ? std::nullopt : std::optional(all.back());
  }

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> given_;
};

/// `run` returns the exit status. An InvalidArgument from it is printed, and gives status 2.
struct Command {
  std::string name;
  std::string help;  ///< Empty hides the command.
  std::vector<Option> options;
  int (*run)(const Arguments&);
};

}  // namespace rollmark::cli
