#pragma once

#include <cstdint>

namespace rollmark {

constexpr int64_t ceil_div(int64_t count, int64_t by) { return (count + by - 1) / by; }
constexpr int64_t round_up(int64_t count, int64_t to) { return ceil_div(count, to) * to; }

}  // namespace rollmark
