#include <mutex>

#include "backends/gpu/head.h"
#include "backends/gpu/kernels.h"
#include "backends/gpu/launch.cuh"
#include "backends/gpu/row_hash.h"
#include "backends/gpu/runtime.h"

namespace rollmark::gpu {
namespace {

__global__ void probe_kernel() {}

int device_count() {
  int count = 0;
  const GPU(Error_t) status = GPU(GetDeviceCount)(&count);
  if (status == GPU(Success) && count > 0) return count;
  throw Unavailable("no " + std::string(kVendorName) + " GPU with a driver for " +
                    runtime_version() + " was found (" + GPU(GetErrorString)(status) + ")");
}

Chip chip_of(int device) {
  const DeviceScope scope(device);
  GPU(FuncAttributes) probe{};
  const GPU(Error_t) status =
      GPU(FuncGetAttributes)(&probe, reinterpret_cast<const void*>(probe_kernel));
  if (status != GPU(Success)) {
    throw Unavailable("the " + std::string(kBackendName) + " back end cannot run on this GPU (" +
                      GPU(GetErrorString)(status) + "): build it again on this machine");
  }
  Chip chip{0, kLanes, largest_team(probe)};
  check(GPU(DeviceGetAttribute)(&chip.processors, kProcessorCount, device),
        "describing the device");
  return chip;
}

class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(int device) : device_(device), chip_(chip_of(device)) {
    if constexpr (kHasBlas) head_ = open_head(device, chip_);
  }

  std::string name() const override { return kBackendName; }

  // Made on demand: it allocates, which a first kernel call inside a graph capture must not.
  Runtime& runtime() override {
    std::call_once(opened_, [this] { runtime_ = open_runtime(device_); });
    return *runtime_;
  }

  HeadKernels& head() override { return head_ ? *head_ : Backend::head(); }

  void selected_logp(const LogpArgs& args, const Execution& execution) override {
    const DeviceScope scope(device_);
    gpu::selected_logp(args, chip_, execution.stream);
  }

  void selected_logp_backward(const LogpBackwardArgs& args, const Execution& execution) override {
    const DeviceScope scope(device_);
    gpu::selected_logp_backward(args, chip_, execution.stream);
  }

  void statistics(const StatisticsArgs& args, const Execution& execution) override {
    const DeviceScope scope(device_);
    gpu::statistics(args, execution.stream);
  }

  void each_row(int64_t rows, const PlaceStep& step, const Execution& execution) override {
    const DeviceScope scope(device_);
    gpu::each_row(rows, step, execution.stream);
  }

  void sample(const SampleArgs& args, const Execution& execution) override {
    const DeviceScope scope(device_);
    gpu::sample(args, chip_, execution.stream);
  }

  void sample_ranked(const SampleArgs& args, const Execution& execution) override {
    const DeviceScope scope(device_);
    gpu::sample_ranked(args, chip_, execution.stream);
  }

  void hash_rows(const RowHashArgs& args, const Execution& execution) override {
    const DeviceScope scope(device_);
    gpu::hash_rows(args, execution.stream);
  }

 private:
  int device_;
  Chip chip_;
  std::unique_ptr<HeadKernels> head_;
  std::once_flag opened_;
  std::unique_ptr<Runtime> runtime_;
};

std::unique_ptr<Backend> open(int device) { return std::make_unique<GpuBackend>(device); }

}  // namespace
}  // namespace rollmark::gpu

extern "C" {
// Not const, or HIP would make a copy for the device too.
rollmark::Plugin rollmark_plugin{rollmark::gpu::device_count, rollmark::gpu::open};
}
