#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rollmark::cpu {

/// The instruction sets that are compiled in and that this processor has, best first: "avx512",
/// "avx2", "neon", "portable".
std::vector<std::string> available_targets();

/// Makes every later call in this process use that target; empty is the best. Throws
/// InvalidArgument if it is not available.
void force_target(std::string_view name);

}  // namespace rollmark::cpu
