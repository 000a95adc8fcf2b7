#include "bench/worker/serve.h"

#include <fcntl.h>

#include "bench/sizes.h"
#include "bench/worker/backend_rig.h"
#include "bench/worker/measure.h"
#include "bench/workload.h"
#include "rollmark/error.h"

namespace rollmark::bench {
namespace {

class FusedWorker : public Worker {
 public:
  explicit FusedWorker(Device device) : rig_(device) {
    if (device != Device{}) return;
    // The BLAS that is loaded later gets as many threads as our own kernels, as PyTorch does.
    const std::string threads = std::to_string(rig_.runtime().info().processors);
    for (const char* name : {"OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"}) {
      setenv(name, threads.c_str(), 1);
    }
  }

  Rig& rig() override { return rig_; }
  bool serves(std::string_view provider) override { return provider == kFused; }

  std::unique_ptr<Provider> provider(const Job& job) override {
    if (!job.source.empty() || !serves(job.what.provider)) {
      throw Unavailable("the provider " + job.what.provider + " needs the Python worker");
    }
    return fused_provider(rig_);
  }

 private:
  BackendRig rig_;
};

Environment environment_of(Rig& rig) {
  const DeviceInfo info = rig.runtime().info();
  const Device device = rig.device();
  return {
      .device = info.name,
      .device_kind = std::string(to_string(device.kind)),
      .device_index = device.kind == DeviceKind::kCpu ? std::nullopt : std::optional(device.index),
      .architecture = info.architecture,
      .compute_capability = info.compute_capability,
      .memory_gb = static_cast<double>(info.memory_bytes) / kGiB,
      .driver = info.driver,
      .runtime = info.runtime,
      .cpu_threads =
          device.kind == DeviceKind::kCpu ? std::optional(info.processors) : std::nullopt,
  };
}

Greeting greeting_of(Worker& worker) {
  Rig& rig = worker.rig();
  Greeting greeting{.device_count = rig.device_count(),
                    .free_bytes = rig.runtime().free_bytes(),
                    .environment = environment_of(rig)};
  greeting.device_uuid = rig.runtime().info().uuid;
  for (const std::string& workload : workload_names()) {
    for (const std::string& provider : providers_of(workload)) {
      if (!worker.serves(provider)) continue;
      greeting.providers.push_back({workload, provider, worker.obstacle(provider)});
    }
  }
  return greeting;
}

}  // namespace

std::unique_ptr<Problem> Worker::problem(const Job& job) {
  const Workload* workload = find_workload(job.what.workload);
  if (workload == nullptr) throw InvalidArgument("there is no workload " + job.what.workload);
  return workload->problem(job.what);
}

void serve(int descriptor, const std::function<std::unique_ptr<Worker>()>& open,
           const std::function<void(Environment&)>& describe) {
  // A compiler that a provider starts must not keep the socket open.
  if (fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0) {
    throw InvalidArgument("--fd takes an open socket: workers are started by `rollmark run`");
  }
  Channel channel(descriptor);
  std::unique_ptr<Worker> worker;
  Greeting greeting;
  try {
    worker = open();
    greeting = greeting_of(*worker);
  } catch (const std::exception& error) {
    greeting.obstacle = error.what();
  }
  if (describe) describe(greeting.environment);
  channel.send(greeting);

  while (const std::optional<Message> message = channel.receive()) {
    const Job& job = std::get<Job>(*message);
    if (!greeting.obstacle.empty()) {
      channel.send(Record{job.what, "", Status::kBlocked, greeting.obstacle});
      continue;
    }
    const Record record = measure(
        worker->rig(), job, [&] { return worker->provider(job); },
        [&] { return worker->problem(job); });
    // The next case may go to the other worker, which needs what an allocator here has cached.
    if (record.status != Status::kFail) worker->rig().reset_memory(std::nullopt);
    channel.send(record);
  }
}

std::unique_ptr<Worker> open_fused_worker(Device device) {
  return std::make_unique<FusedWorker>(device);
}

}  // namespace rollmark::bench
