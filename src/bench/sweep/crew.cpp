#include "bench/sweep/crew.h"

#include <algorithm>

#include "bench/sweep/environment.h"
#include "bench/sweep/launch.h"
#include "bench/sweep/privacy.h"

namespace rollmark::sweep {
namespace {

std::vector<std::filesystem::path> source_folders(const bench::Job& job) {
  if (job.source.empty()) return {};
  const std::string file = job.source.substr(0, job.source.rfind(':'));
  return {std::filesystem::absolute(file).lexically_normal().parent_path()};
}

}  // namespace

Crew::Crew(Device device, bool echo)
    : device_(device), python_(python_worker(device), echo), fused_(fused_worker(device), echo) {
  const bench::Greeting& python = python_.greeting();
  if (device.kind == DeviceKind::kCuda && python.obstacle.empty() &&
      python.environment.device_kind == to_string(DeviceKind::kRocm)) {
    device_.kind = DeviceKind::kRocm;
    fused_ = RemoteWorker(fused_worker(device_), echo);
  }
  const bench::Greeting& fused = fused_.greeting();
  environment_ = merge_environment(device_, fused, python);
  for (const bench::Greeting* greeting : {&fused, &python}) {
    device_count_ = std::max(device_count_, greeting->device_count);
    if (greeting->obstacle.empty() && greeting->free_bytes > 0) {
      free_bytes_ = std::min(free_bytes_.value_or(greeting->free_bytes), greeting->free_bytes);
    }
  }
}

std::string Crew::obstacle(const Choice& choice) {
  std::string reason = worker_for(choice.provider).obstacle(choice);
  if (reason.empty()) return reason;
  if (!reason.ends_with('.')) reason += '.';
  if (has_device() || device_.kind == DeviceKind::kCpu) return reason;
  if (reason.find("--device cpu") != std::string::npos) return reason;
  return reason + " To measure the CPU, use --device cpu.";
}

void Crew::keep_for(const std::vector<PlannedCase>& cases) {
  for (RemoteWorker* worker : {&fused_, &python_}) {
    const auto needs_it = [&](const PlannedCase& planned) {
      return &worker_for(planned.job.what.provider) == worker;
    };
    if (std::ranges::none_of(cases, needs_it)) worker->stop();
  }
}

Record Crew::settle(const PlannedCase& planned, const Request& request) {
  Record record = outcome(planned, request.timeout_seconds);
  record.limitation = without_private_paths(record.limitation, source_folders(planned.job));
  record.predicted_gb = planned.predicted_gb();
  record.smoke = request.smoke;
  record.command = planned.command;
  record.environment = environment_;
  return record;
}

void Crew::dismiss() {
  fused_.dismiss();
  python_.dismiss();
}

RemoteWorker& Crew::worker_for(std::string_view provider) {
  return provider == kFused ? fused_ : python_;
}

Record Crew::outcome(const PlannedCase& planned, double timeout_seconds) {
  const Case& what = planned.job.what;
  RemoteWorker& worker = worker_for(what.provider);
  const auto not_run = [&](Status status, const std::string& why) {
    return Record{.what = what, .status = status, .limitation = why};
  };
  if (!planned.absence.empty()) return not_run(Status::kBlocked, planned.absence);
  const std::string blocker = obstacle({what.workload, what.provider, planned.job.source});
  if (worker.broke_at_start()) return not_run(Status::kFail, blocker);
  if (!blocker.empty()) return not_run(Status::kBlocked, blocker);
  const std::string shortage = predicted_shortage(planned, free_bytes_);
  if (!shortage.empty()) return not_run(Status::kOom, shortage);
  return worker.measure(planned.job, timeout_seconds);
}

}  // namespace rollmark::sweep
