#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "records/record.h"

// Writing records. What touches a file throws InvalidArgument if it cannot. Any number of processes
// may add to one file, and each goes on from the last whole record, dropping a half-written one.
namespace rollmark {

enum class RecordFormat : uint8_t { kCsv, kJson, kJsonl };

/// By suffix, in any letter case.
std::optional<RecordFormat> record_format_of(const std::filesystem::path& path);

std::string format_records(std::span<const Record> records, RecordFormat format);

/// Throws unless the file is missing, empty or a CSV with our header.
void check_csv_appendable(const std::filesystem::path& path);

/// Adds to a .jsonl, or to a CSV that passes that check. Makes the file, its folder and its header
/// if need be. On return the records are in the file, even if this process is killed.
void append_records(const std::filesystem::path& path, RecordFormat format,
                    std::span<const Record> records);

}  // namespace rollmark
