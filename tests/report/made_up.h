#pragma once

#include <string>

#include "report/dashboard/dashboard.h"

namespace rollmark::report {

inline Dashboard dashboard_of(std::span<const Record> records,
                              const DashboardOptions& options = {}) {
  const SettingInfo peaked{"distribution", "peaked"};
  return {records,
          {{"logp", "Selected LogP", "", true, {peaked}},
           {"sampling",
            "Sampling",
            "",
            true,
            {{"top_k", 50.0, true},
             {"top_p", 0.9, true},
             {"min_p", 0.0},
             {"temperature", 1.0},
             peaked}},
           {"logp-train", "Selected LogP Training"}},
          options};
}

/// A made-up logp result on an H100 that breaks no rule. Its floor is 0.5 ms.
inline Record made_up(const std::string& provider, double latency_ms, int64_t batch = 8) {
  return {.what = {"logp",
                   provider,
                   "llama-3-8b",
                   {{"batch", batch}, {"seq_len", 512}, {"vocab", 128256}},
                   "bfloat16"},
          .backend = provider == "fused" ? "cuda" : "pytorch-eager",
          .status = Status::kPass,
          .latency_ms = latency_ms,
          .samples_ms = {latency_ms},
          .timer = "events",
          .tokens_per_sec = static_cast<double>(batch) * 512e3 / latency_ms,
          .floor_ms = 0.5,
          .peak_vram_gb = 1,
          .max_error = 1e-6,
          .verified_rows = 64,
          .command = "rollmark run --workloads logp-" + provider,
          .environment = {.id = "hopper",
                          .device = "NVIDIA H100 80GB HBM3",
                          .device_kind = "cuda",
                          .architecture = "Hopper",
                          .memory_gb = 79.2,
                          .driver = "580.1",
                          .runtime = "CUDA 13.0",
                          .pytorch = "2.11.0",
                          .commit = "aaaaaaa",
                          .dirty = false,
                          .date = "2026-01-01T00:00:00Z"}};
}

inline Record sampling(Params settings, double latency_ms = 2) {
  Record record = made_up("fused", latency_ms);
  settings.insert(
      {{"top_k", 50.0}, {"top_p", 0.9}, {"temperature", 1.0}, {"distribution", "peaked"}});
  record.what.workload = "sampling";
  record.what.shape = {{"batch", 4096}, {"vocab", 128256}};
  record.what.params = settings;
  return record;
}

inline Record later(Record record) {
  record.environment.commit = "bbbbbbb";
  record.environment.date = "2026-02-01T00:00:00Z";
  return record;
}

/// As from --provider, at that commit of the user's repository.
inline Record users(Record record, const std::string& commit = "1111111") {
  record.provider_source = {.name = "kernels", .commit = commit, .dirty = false};
  return record;
}

inline Record dirty(Record record) {
  record.environment.dirty = true;
  return record;
}

inline Record on_h200(Record record) {
  record.environment.id = "bigger-hopper";
  record.environment.device = "NVIDIA H200";
  record.environment.memory_gb = 139.8;
  return record;
}

inline Record on_cpu(const std::string& device, int threads, Record record) {
  record.environment.id = device + " id";
  record.environment.device = device;
  record.environment.device_kind = "cpu";
  record.environment.architecture = "x86-64";
  record.backend = "cpu-avx2";
  record.environment.cpu_threads = threads;
  return record;
}

inline Record ending_in(Status status, Record record) {
  record.status = status;
  record.limitation = "It went wrong.";
  return record;
}

}  // namespace rollmark::report
