#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rollmark {

/// A JSON object, read by key. An absent key and a null give nothing; a value of the wrong type
/// throws InvalidArgument, naming the key.
class Fields {
 public:
  /// Also takes what Python and people write: comments, trailing commas, Infinity and NaN.
  static Fields parse(std::string_view text);

  std::optional<double> number(const std::string& key) const;
  std::optional<std::string> text(const std::string& key) const;
  std::vector<std::string> texts(const std::string& key) const;

 private:
  explicit Fields(std::shared_ptr<const nlohmann::json> object) : object_(std::move(object)) {}

  const nlohmann::json* find(const std::string& key) const;

  std::shared_ptr<const nlohmann::json> object_;
};

}  // namespace rollmark
