#pragma once

#include <optional>
#include <string>

#include "records/record.h"

namespace rollmark::report {

/// What each function below gives for a figure that is absent.
inline constexpr std::string_view kAbsent = "-";

/// Three significant digits, and every digit before the point: "0.00640", "17.4", "14,555,379".
std::string format_figure(std::optional<double> value);

/// "12.9x".
std::string format_speedup(std::optional<double> ratio);

/// "98%".
std::string format_share(std::optional<double> fraction);

/// "batch=8 seq_len=512 vocab=128256", the outermost size first.
std::string format_shape(const Shape& shape);

/// "top_k=50 top_p=0.9 temperature=1 distribution=peaked".
std::string format_params(const Params& params);

}  // namespace rollmark::report
