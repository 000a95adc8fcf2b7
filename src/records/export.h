#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "records/record.h"

namespace rollmark {

enum class RecordFormat : uint8_t { kCsv, kJson, kJsonl };

/// By suffix, in any letter case.
std::optional<RecordFormat> record_format_of(const std::filesystem::path& path);

std::string format_records(std::span<const Record> records, RecordFormat format);

/// Replaces the file atomically, in the format of its suffix. Throws InvalidArgument.
void export_records(const std::filesystem::path& path, std::span<const Record> records);

/// Throws InvalidArgument unless the file is missing, empty or a CSV with our header.
void check_csv_appendable(const std::filesystem::path& path);

/// Adds rows to a file that passes that check, after a header if it has none yet.
void append_csv(const std::filesystem::path& path, std::span<const Record> records);

}  // namespace rollmark
