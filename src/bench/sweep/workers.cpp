#include "bench/sweep/workers.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "bench/sweep/environment.h"
#include "bench/sweep/privacy.h"
#include "bench/sweep/python.h"

namespace rollmark::sweep {
namespace {

/// The worker for every provider but ours.
WorkerKind python_worker(Device device) {
  Launch launch = python_launch("rollmark.worker");
  launch.words.insert(launch.words.end(), {"--device", to_string(device)});
  return {.name = "Python worker", .remedy = kPythonRemedy, .launch = launch};
}

std::vector<std::filesystem::path> source_folders(const bench::Job& job) {
  std::vector<std::filesystem::path> folders;
  for (const std::string& file : {place_of(job.source), job.workload_file.value_or("")}) {
    if (file.empty()) continue;
    folders.push_back(std::filesystem::absolute(file).lexically_normal().parent_path());
  }
  return folders;
}

/// The workers of a rank's own device, and whether any device of that kind works.
std::pair<Workers, bool> local_workers(DeviceKind kind, const Request& request,
                                       const Notify& notify) {
  const Placement& placement = request.placement;
  Workers own({kind, placement.local_rank}, request.verbose);
  const bool works = own.has_device();
  if (works || placement.local_rank == 0) return {std::move(own), works};

  Workers first({kind}, request.verbose);
  if (!first.has_device()) return {std::move(own), false};
  // torchrun shows each rank every device, so this one has none, and its rows are blocked.
  if (placement.launcher != Placement::Launcher::kSrun) return {std::move(own), true};

  // Slurm may show a task just its own devices, numbered from 0.
  const int index = placement.local_rank % std::max(first.device_count(), 1);
  notify(fmt::format("Task {} sees {} device(s), and takes {} to be its own.", placement.rank,
                     first.device_count(), to_string(Device{kind, index})));
  if (index == 0) return {std::move(first), true};
  first.shut_down();
  return {Workers({kind, index}, request.verbose), true};
}

}  // namespace

WorkerKind fused_worker(Device device) {
  return {.name = "C++ worker",
          .remedy = "Build Rollmark again, and see what --verbose shows.",
          .launch = {{real_program(), "worker", "--fd", std::to_string(Process::kChildSocket),
                      "--device", to_string(device)}}};
}

Workers::Workers(Device device, bool echo)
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
    if (device_uuid_.empty()) device_uuid_ = greeting->device_uuid;
    device_count_ = std::max(device_count_, greeting->device_count);
    if (greeting->obstacle.empty() && greeting->free_bytes > 0) {
      free_bytes_ = std::min(free_bytes_.value_or(greeting->free_bytes), greeting->free_bytes);
    }
  }
}

std::string Workers::obstacle(const Choice& choice) {
  std::string reason = worker_for(choice.provider).obstacle(choice);
  if (reason.empty()) return reason;
  if (!reason.ends_with('.')) reason += '.';
  if (has_device() || device_.kind == DeviceKind::kCpu) return reason;
  if (reason.find("--device cpu") != std::string::npos) return reason;
  return reason + " To measure the CPU, use --device cpu.";
}

void Workers::stop_unneeded(const std::vector<PlannedCase>& cases) {
  for (RemoteWorker* worker : {&fused_, &python_}) {
    const auto needs_it = [&](const PlannedCase& planned) {
      return &worker_for(planned.job.what.provider) == worker;
    };
    if (std::ranges::none_of(cases, needs_it)) worker->stop();
  }
}

Record Workers::measure(const PlannedCase& planned, const Request& request, const Notify& notify) {
  Record record = outcome(planned, request.timeout_seconds, notify);
  record.limitation = without_private_paths(record.limitation, source_folders(planned.job));
  record.predicted_gb = planned.predicted_gb();
  record.smoke = request.smoke;
  record.command = planned.command;
  record.code_digest = planned.code_digest;
  record.provider_source = planned.provider_source;
  record.workload_source = planned.workload_source;
  record.environment = environment_;
  return record;
}

void Workers::shut_down() {
  fused_.shut_down();
  python_.shut_down();
}

RemoteWorker& Workers::worker_for(std::string_view provider) {
  return provider == kFused ? fused_ : python_;
}

Record Workers::outcome(const PlannedCase& planned, double timeout_seconds, const Notify& notify) {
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
  const DeviceLock lock(device_uuid_.empty() ? to_string(device_) : device_uuid_, notify);
  return worker.measure(planned.job, timeout_seconds);
}

Workers start_workers(const Request& request, const Notify& notify) {
  if (request.device && request.device != Device{}) {
    if (request.device_has_index) return {*request.device, request.verbose};
    return local_workers(request.device->kind, request, notify).first;
  }
  for (const DeviceKind kind : request.device ? std::vector<DeviceKind>{} : likely_accelerators()) {
    auto [workers, kind_works] = local_workers(kind, request, notify);
    if (kind_works) return std::move(workers);
    notify(fmt::format("Passing over {}; `rollmark devices` has more. {}", to_string(kind),
                       workers.fused_obstacle()));
  }
  const DeviceLock lock(to_string(Device{}), notify);  // Importing PyTorch loads the CPU too.
  return {Device{}, request.verbose};
}

}  // namespace rollmark::sweep
