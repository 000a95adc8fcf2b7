#pragma once

#include <string_view>

#include "shapes/profile.h"

namespace rollmark {

/// A profile without its name, from the text of a config.json, a params.json or one of our own
/// profiles. Throws InvalidArgument, naming the key that is missing, wrong or ambiguous.
ModelProfile read_dimensions(std::string_view text);

}  // namespace rollmark
