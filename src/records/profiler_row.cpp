#include "records/profiler_row.h"

#include <cmath>
#include <utility>

#include "records/decode.h"
#include "records/encode.h"
#include "records/statistics.h"
#include "rollmark/error.h"
#include "support/text.h"

namespace rollmark {
namespace {

constexpr std::string_view kReported = "reported_";

std::optional<int64_t> size_of(const Case& what, std::string_view name) {
  const auto found = what.shape.find(name);
  return found == what.shape.end() ? std::nullopt : std::optional(found->second);
}

void import_case(const ProfilerRow& row, Case& what) {
  std::string name = lower_case(row.benchmark_name);
  std::ranges::replace(name, '_', '-');
  const size_t split = name.rfind('-');
  if (split == std::string::npos) {
    throw InvalidArgument("benchmark_name: " + excerpt(name) + " is not a name such as logp_fused");
  }
  what.workload = name.substr(0, split);
  what.provider = name.substr(split + 1);
  if (row.batch_size) what.shape["batch"] = *row.batch_size;
  if (row.seq_len && what.workload != "sampling") what.shape["seq_len"] = *row.seq_len;
  if (row.vocab_size) what.shape["vocab"] = *row.vocab_size;
}

void import_environment(Environment& environment) {
  for (std::string* text : {&environment.architecture, &environment.driver}) {
    if (const std::string word = lower_case(*text); word == "unknown" || word == "n/a") *text = "";
  }
  // The profiler's driver column holds the version of the runtime.
  if (const std::string version = std::exchange(environment.driver, {}); !version.empty()) {
    environment.runtime = (environment.device_kind == "rocm" ? "ROCm " : "CUDA ") + version;
  }
  if (environment.device_index < 0) environment.device_index.reset();
  if (environment.memory_gb <= 0) environment.memory_gb.reset();
  environment.id = environment_id(environment);
}

void import_figures(ProfilerRow& row) {
  Record& record = row.record;
  if (record.status != Status::kPass) {  // The profiler fills these with 0 and infinity.
    record.latency_ms = record.tokens_per_sec = record.tflops = record.peak_vram_gb = std::nullopt;
    return;
  }
  const auto set_aside = [&](const char* name, auto& figure) {
    if (figure) record.unknown[std::string(kReported) + name] = encoded(*figure);
    figure.reset();
  };
  set_aside("latency_std_ms", row.latency_std_ms);
  set_aside("repeat_iterations", row.repeat_iterations);
  set_aside("peak_vram_reduction_gb", row.peak_vram_reduction_gb);
  // Its fused peak counts the logits twice, and on a CPU it measures none.
  if (record.what.provider == "fused" || record.peak_vram_gb <= 0) {
    set_aside("peak_vram_gb", record.peak_vram_gb);
  }
  if (record.what.workload == "sampling") {  // It multiplies this by the sequence length.
    set_aside("tokens_per_sec", record.tokens_per_sec);
    const double rate =
        static_cast<double>(record.what.tokens()) * 1e3 / record.latency_ms.value_or(0);
    if (std::isfinite(rate)) record.tokens_per_sec = rate;
  }
}

/// A key from an `extra` object may not take the name of a field, beside which .jsonl writes it.
template <class Owner>
void rename_clashes(Owner& owner) {
  if (owner.unknown.empty()) return;
  const auto rename = [&](const char* name, const auto&) {
    if (auto node = owner.unknown.extract(name)) {
      owner.unknown["extra_" + node.key()] = std::move(node.mapped());
    }
  };
  for_each_field(owner, rename);
  if constexpr (std::same_as<Owner, Record>) rename("schema", kSchema);
}

}  // namespace

void encode(std::string& out, GpuTarget target) {
  const ObjectWriter object(out);
  for_each_field(target, object);
  object.close();
}

void decode(JsonCursor& in, GpuTarget target) {
  decode_object(in, target.environment.unknown,
                [&](const auto& visit) { for_each_field(target, visit); });
}

ProfilerRow to_profiler_row(const Record& record) {
  const Case& what = record.what;
  ProfilerRow row{.record = record,
                  .schema = kSchema,
                  .benchmark_name = what.workload + "_" + what.provider,
                  .batch_size = size_of(what, "batch"),
                  .seq_len = size_of(what, "seq_len").value_or(1),
                  .vocab_size = size_of(what, "vocab"),
                  .total_tokens = what.tokens()};
  std::ranges::replace(row.benchmark_name, '-', '_');
  if (!record.samples_ms.empty()) row.repeat_iterations = std::ssize(record.samples_ms);
  if (record.samples_ms.size() > 1) row.latency_std_ms = standard_deviation(record.samples_ms);
  return row;
}

Record to_record(ProfilerRow row) {
  rename_clashes(row.record);
  rename_clashes(row.record.environment);
  if (!row.schema) {
    if (!row.record.what.workload.empty()) throw InvalidArgument("this record has no schema");
    import_case(row, row.record.what);
    import_environment(row.record.environment);
    import_figures(row);
    row.record.imported_from = "RL-Kernel";
  }
  return std::move(row.record);
}

std::optional<double> reported(const Record& record, std::string_view figure) {
  const auto found = record.unknown.find(std::string(kReported).append(figure));
  return found == record.unknown.end() ? std::nullopt : parse_whole<double>(found->second);
}

}  // namespace rollmark
