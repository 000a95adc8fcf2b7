#pragma once

#include <string>

namespace rollmark {

/// The present as `Environment::date` has it: "2026-01-31T09:30:00Z".
std::string utc_now();

}  // namespace rollmark
