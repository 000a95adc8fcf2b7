#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rollmark {

/// The name that `typed` is most likely a slip for, if any is close. Letter case and punctuation
/// do not count.
std::optional<std::string> nearest(std::string_view typed, const std::vector<std::string>& names);

/// The end of a message about an unknown name: "did you mean b? Choose from a, b, c", or
/// "choose from a, b, c" where none is close.
std::string suggest(std::string_view typed, const std::vector<std::string>& names);

}  // namespace rollmark
