#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "records/fields.h"
#include "records/json_cursor.h"
#include "records/record.h"

// The layout of RL-Kernel's profiler, which our .csv and .json files keep and add to.
namespace rollmark {

/// A record, beside the values of that layout that are no member of it.
struct ProfilerRow {
  Record record;
  std::optional<int64_t> schema;  ///< Absent in a row that the profiler itself wrote.
  std::string benchmark_name;
  std::optional<int64_t> batch_size;
  std::optional<int64_t> seq_len;
  std::optional<int64_t> vocab_size;
  std::optional<int64_t> total_tokens;
  std::optional<int64_t> repeat_iterations;
  std::optional<double> latency_std_ms;
  std::optional<double> peak_vram_reduction_gb;
};

ProfilerRow to_profiler_row(const Record& record);

/// Our own row is its record. Of the profiler's, only what it proves becomes a member, and its
/// other figures become unknown keys that start with "reported_".
Record to_record(ProfilerRow row);

/// One of those figures: `reported(record, "latency_std_ms")`.
std::optional<double> reported(const Record& record, std::string_view figure);

/// The profiler's `gpu_target`, as a view of an environment.
struct GpuTarget {
  Environment& environment;
};

void encode(std::string& out, GpuTarget target);
void decode(JsonCursor& in, GpuTarget target);

void for_each_field(GpuTarget target, const auto& visit) {
  visit("architecture", target.environment.architecture);
  visit("backend", target.environment.device_kind);
  visit("compute_capability", target.environment.compute_capability);
  visit("device_index", target.environment.device_index);
  visit("driver_version", target.environment.driver);
  visit("name", target.environment.device);
  visit("total_memory_gb", target.environment.memory_gb);
}

/// The profiler's fields in the order of its columns, then ours, with `schema` last: a row that
/// has it is whole.
void for_each_field(ProfilerRow& row, const auto& visit) {
  Record& record = row.record;
  visit("batch_size", row.batch_size);
  visit("benchmark_name", row.benchmark_name);
  visit("gpu_target", GpuTarget{record.environment});
  visit("latency_ms", record.latency_ms);
  visit("latency_std_ms", row.latency_std_ms);
  visit("notes", record.limitation);
  visit("peak_vram_gb", record.peak_vram_gb);
  visit("peak_vram_reduction_gb", row.peak_vram_reduction_gb);
  visit("repeat_iterations", row.repeat_iterations);
  visit("seq_len", row.seq_len);
  visit("status", record.status);
  visit("tflops", record.tflops);
  visit("timestamp", record.environment.date);
  visit("tokens_per_sec", record.tokens_per_sec);
  visit("total_tokens", row.total_tokens);
  visit("vocab_size", row.vocab_size);
  visit("warmup_iterations", record.warmup);
  for_each_field(record, [&](std::string_view name, auto& member) {
    const bool above = name == "latency_ms" || name == "peak_vram_gb" || name == "status" ||
                       name == "tflops" || name == "tokens_per_sec" || name == "warmup";
    if (!above) visit(name, member);
  });
  visit("extra", record.unknown);
  visit("schema", row.schema);
}

}  // namespace rollmark
