#include <cmath>

#include "records/json.h"
#include "records/statistics.h"

namespace rollmark {
namespace {

/// The keys of the profiler's `gpu_target`, and those of an environment that they stand for.
constexpr std::pair<std::string_view, std::string_view> kGpuTarget[] = {
    {"architecture", "architecture"},
    {"backend", "device_kind"},
    {"compute_capability", "compute_capability"},
    {"device_index", "device_index"},
    {"driver_version", "driver"},
    {"name", "device"},
    {"total_memory_gb", "memory_gb"}};

void import_case(const Json& row, Case& what) {
  const std::string name = replace_all(lower_case(trim(row["benchmark_name"].text())), "_", "-");
  const size_t split = name.rfind('-');
  if (split == std::string::npos)
    reject("benchmark_name must be a name such as logp_fused, not {}", excerpt(name));
  what.workload = name.substr(0, split);
  what.provider = name.substr(split + 1);
  for (const auto& [size, key] :
       {std::pair{"batch", "batch_size"}, {"seq_len", "seq_len"}, {"vocab", "vocab_size"}}) {
    if (!row[key].is_null()) what.shape[size] = row[key].integer();
  }
  if (what.workload == "sampling") what.shape.erase("seq_len");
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

void import_figures(const Json& row, Record& record) {
  if (record.status != Status::kPass) {  // The profiler fills these with 0 and infinity.
    record.latency_ms = record.tokens_per_sec = record.tflops = record.peak_vram_gb = std::nullopt;
    return;
  }
  const auto set_aside = [&](const std::string& key) {
    if (!row[key].is_null()) record.unknown["reported_" + key] = Json(row[key].number()).dump();
  };
  set_aside("latency_std_ms");
  set_aside("repeat_iterations");
  set_aside("peak_vram_reduction_gb");
  // Its fused peak counts the logits twice, and on a CPU it measures none.
  if (record.what.provider == "fused" || record.peak_vram_gb <= 0) {
    set_aside("peak_vram_gb");
    record.peak_vram_gb.reset();
  }
  if (record.what.workload == "sampling") {  // It multiplies this by the sequence length.
    set_aside("tokens_per_sec");
    const double rate =
        static_cast<double>(record.what.tokens()) * 1e3 / record.latency_ms.value_or(0);
    record.tokens_per_sec = std::isfinite(rate) ? std::optional(rate) : std::nullopt;
  }
}

}  // namespace

Json to_profiler_row(const Record& record) {
  Json row = to_json(record);
  Json extra = Json::object();
  for (const auto& [key, text] : record.unknown) extra.add(key, parse_json(text));
  // They are the row's last members, so from the end each is found at once.
  for (auto last = record.unknown.rbegin(); last != record.unknown.rend(); ++last)
    row.take(last->first);
  Json gpu_target = Json::object();
  for (const auto& [theirs, ours] : kGpuTarget) gpu_target.add(theirs, row["environment"][ours]);
  const std::vector<double>& samples = record.samples_ms;
  row.add("batch_size", row["shape"]["batch"]);
  row.add("benchmark_name",
          replace_all(record.what.workload + "_" + record.what.provider, "-", "_"));
  row.add("gpu_target", std::move(gpu_target));
  row.add("latency_std_ms", standard_deviation(samples));
  row.add("notes", record.limitation);
  row.add("peak_vram_reduction_gb", {});
  row.add("repeat_iterations", samples.empty() ? Json() : samples.size());
  row.add("seq_len", record.what.size("seq_len", 1));
  row.add("timestamp", row["environment"]["date"]);
  row.add("total_tokens", record.what.tokens());
  row.add("vocab_size", row["shape"]["vocab"]);
  row.add("warmup_iterations", row.take("warmup"));
  row.add("extra", std::move(extra));
  return row;
}

Record from_profiler_row(const Json& row) {
  static const Json kBlankRecord = to_json(Record{});
  static const Json kBlankRow = to_profiler_row({});
  const bool imported = row["schema"].is_null();
  Json environment = Json::object({{"date", row["timestamp"]}});
  for (const Json& member : row["gpu_target"].members()) {
    const auto* known =
        std::ranges::find(kGpuTarget, member.key(), [](auto keys) { return keys.first; });
    environment.add(known == std::end(kGpuTarget) ? member.key() : known->second, member);
  }
  // Where the profiler's key and ours name one member, ours is read later, and counts.
  Record record;
  from_json(Json::object({{"schema", row["schema"]},
                          {"limitation", row["notes"]},
                          {"warmup", row["warmup_iterations"]}})
                .add("environment", std::move(environment)),
            record);
  from_json(row, record);
  std::erase_if(record.unknown, [](const auto& entry) { return kBlankRow.has(entry.first); });
  for (const Json& member : row["extra"].members()) {
    const bool clashes = imported && kBlankRecord.has(member.key());
    from_json(Json::object().add((clashes ? "extra_" : "") + member.key(), member), record);
  }
  if (!imported) return record;
  if (!record.what.workload.empty()) reject("this record has no schema");
  import_case(row, record.what);
  import_environment(record.environment);
  import_figures(row, record);
  record.imported_from = "RL-Kernel";
  return record;
}

std::optional<double> reported(const Record& record, std::string_view figure) {
  const auto found = record.unknown.find(std::string("reported_").append(figure));
  return found == record.unknown.end() ? std::nullopt : parse_whole<double>(found->second);
}

}  // namespace rollmark
