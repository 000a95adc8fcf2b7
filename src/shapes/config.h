#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shapes/json_object.h"

namespace rollmark {

inline constexpr int64_t kMaxDimension = (int64_t{1} << 31) - 1;

/// The language model's part of a configuration file, laid over the defaults of its family
/// (profiles/families.json). Each value that is not simply read leaves a note.
class Config {
 public:
  /// The names that one value goes by, best first.
  using Keys = std::initializer_list<std::string_view>;

  /// What it means if two of those names have different values.
  enum class Conflict : uint8_t { kFirstWins, kRefuse };

  explicit Config(const JsonObject& file);

  /// A whole number from 1 to kMaxDimension; of one per layer, the largest.
  std::optional<int64_t> size(Keys keys, Conflict conflict = Conflict::kFirstWins);

  /// The same for a size that every model has. Throws InvalidArgument if it is missing.
  int64_t required_size(std::string_view name, Keys keys, Conflict conflict);

  std::optional<double> number(Keys keys);
  std::optional<bool> flag(std::string_view key);

  /// The file alone, and the family's entry alone.
  const JsonObject& file() const { return file_; }
  const JsonObject& family() const { return family_; }
  const std::string& family_name() const { return family_name_; }

  /// True if the file names the value, even as null.
  bool mentions(Keys keys) const;

  void note(std::string sentence) { notes_.push_back(std::move(sentence)); }
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  const JsonObject& source_of(Keys keys);

  JsonObject file_;
  JsonObject family_;
  std::string family_name_;
  bool nested_ = false;
  std::vector<std::string> notes_;
};

/// `value` as a size. Throws InvalidArgument, naming `key`, if it is not one.
int64_t checked_size(std::string_view key, double value);

}  // namespace rollmark
