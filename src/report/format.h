#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>

#include "records/record.h"

namespace rollmark::report {

/// What each function below gives for a figure that is absent.
inline constexpr std::string_view kAbsent = "-";

/// The order in which sizes are shown, outermost first. Any others follow, by name.
inline constexpr auto kSizeOrder =
    std::to_array<std::string_view>({"batch", "seq_len", "context", "hidden", "intermediate",
                                     "q_heads", "kv_heads", "head_dim", "vocab"});

/// Three significant digits, and every digit before the point: "0.00640", "17.4", "14,555,379".
std::string format_figure(std::optional<double> value);

/// "4,096"; with a noun, "1 case" or "4,096 cases".
std::string format_count(int64_t count, std::string_view noun = "");

/// "12.9x".
std::string format_speedup(std::optional<double> ratio);

/// "98%".
std::string format_share(std::optional<double> fraction);

/// "+4.2%", for 0.042.
std::string format_change(std::optional<double> fraction);

/// "batch=8 seq_len=512 vocab=128256".
std::string format_shape(const Shape& shape);

/// As a shape is: those named in `first`, then the rest by name.
std::string format_params(const Params& params, std::span<const std::string_view> first = {});

bool is_commit_hash(std::string_view text);

/// "56a3e44f01", "56a3e44f01 (dirty)" or "unknown".
std::string format_commit(const Environment& environment);

/// The user's own code that a record measured: "kernels 56a3e44f01 (dirty)", "mylib 1.2.0". Empty
/// if there is none.
std::string format_sources(const Record& record);

/// Appends `part`, after the separator if neither is empty.
void add_part(std::string& text, std::string_view part, std::string_view separator = ", ");

/// The parts that are not empty, separated.
std::string join_parts(std::initializer_list<std::string_view> parts,
                       std::string_view separator = ", ");

}  // namespace rollmark::report
