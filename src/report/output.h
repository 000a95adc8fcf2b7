#pragma once

#include <filesystem>
#include <span>

#include "records/record.h"

namespace rollmark::report {

/// Whether the suffix, in any letter case, is that of a dashboard: .md or .html.
bool is_dashboard_path(const std::filesystem::path& path);

/// Throws InvalidArgument unless write_output knows the suffix.
void require_output_suffix(const std::filesystem::path& path);

/// Atomically replaces `path` with what its suffix asks for: a dashboard (.md, .html) or the
/// records themselves (.csv, .json, .jsonl). Throws InvalidArgument.
void write_output(const std::filesystem::path& path, std::span<const Record> records);

}  // namespace rollmark::report
