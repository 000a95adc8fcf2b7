#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shapes/profile.h"
#include "support/json.h"

namespace rollmark {

/// The language model's part of a configuration file, laid over the defaults of its family
/// (profiles/families.json). A key "a.b" is b inside a, or inside each element if a is a list.
/// A value of the wrong type, or a key given twice with different values, throws InvalidArgument.
class Config {
 public:
  /// The names that one value goes by, best first.
  using Keys = std::initializer_list<std::string_view>;

  /// What it means if two of those names have different values.
  enum class Conflict : uint8_t { kFirstWins, kRefuse };

  /// `file` must outlive this.
  explicit Config(const Json& file);

  /// A whole number from 1 to 2^31 - 1; of one per layer, the largest.
  std::optional<int64_t> size(Keys keys, Conflict conflict = Conflict::kFirstWins);

  /// The same for a size that every model has. Throws InvalidArgument if it is missing.
  int64_t required_size(std::string_view name, Keys keys, Conflict conflict);

  /// Of one per layer, the largest.
  std::optional<double> number(Keys keys);
  std::optional<bool> flag(Keys keys);

  /// From the file alone: each element of a list, or the one value. Nulls are left out.
  std::vector<const Json*> values(std::string_view key) const;
  /// True if the file names the value, even as null.
  bool mentions(Keys keys) const;

  /// Whether the family, or that of the multimodal model around it, has a trait: "no_attention".
  bool family_has(std::string_view trait) const {
    return family_->has(trait) || outer_family_->has(trait);
  }
  const std::string& family_name() const { return family_name_; }

  template <class... Args>
  void note(fmt::format_string<Args...> sentence, Args&&... values) {
    notes.push_back(fmt::format(sentence, std::forward<Args>(values)...));
  }

  /// A sentence for each value that was not simply read.
  std::vector<std::string> notes;

 private:
  const Json& source_of(Keys keys);

  const Json* file_;
  const Json* family_;
  const Json* outer_family_;
  std::string family_name_;
  bool nested_ = false;
};

/// `value` as a size. Throws InvalidArgument, naming `key`, if it is not one.
int64_t checked_size(std::string_view key, double value);

/// A profile without its name. Throws InvalidArgument, naming the key that is missing, wrong or
/// ambiguous.
ModelProfile read_dimensions(const Json& file);

}  // namespace rollmark
