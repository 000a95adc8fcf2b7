#include "backends/gpu/launch.cuh"
#include "backends/gpu/monitor.h"
#include "backends/gpu/passes.h"
#include "backends/gpu/runtime.h"

namespace rollmark::gpu {
namespace {

GPU(Stream_t) stream_of(const Execution& execution) {
  return static_cast<GPU(Stream_t)>(execution.stream);
}

std::string in_hex(const char (&bytes)[16]) {
  std::string text;
  for (const unsigned char byte : bytes) {
    for (const int digit : {byte / 16, byte % 16}) text += "0123456789abcdef"[digit];
  }
  return text;
}

// Lives as long as the process, so it frees nothing of its own.
class GpuRuntime final : public Runtime {
 public:
  explicit GpuRuntime(int device) : device_(device) {
    const DeviceScope scope(device_);
    check(GPU(EventCreate)(&start_), "making an event");
    check(GPU(EventCreate)(&stop_), "making an event");
    check(GPU(Malloc)(&checksum_, sizeof(*checksum_)), "allocating a checksum");
    check(GPU(DeviceGetAttribute)(&top_clock_khz_, kClockRate, device_), "reading the clock rate");
  }

  DeviceInfo info() override {
    DeviceProperties device{};
    check(GPU(GetDeviceProperties)(&device, device_), "describing the device");
    return {.name = device.name,
            .architecture = architecture_of(device),
            .compute_capability = compute_capability_of(device),
            .driver = driver_version(),
            .runtime = runtime_version(),
            .memory_bytes = static_cast<int64_t>(device.totalGlobalMem),
            .cache_bytes = last_level_cache_of(device),
            .processors = device.multiProcessorCount,
            .uuid = in_hex(uuid_of(device_, device).bytes)};
  }

  ClockState clocks() override {
    char bus_id[32] = {};
    check(GPU(DeviceGetPCIBusId)(bus_id, sizeof(bus_id), device_), "finding the device's bus");
    return read_clocks(bus_id);
  }

  int64_t free_bytes() override {
    const DeviceScope scope(device_);
    size_t free = 0;
    size_t total = 0;
    check(GPU(MemGetInfo)(&free, &total), "reading free memory");
    return static_cast<int64_t>(free);
  }

  void* allocate(int64_t bytes) override {
    const DeviceScope scope(device_);
    void* data = nullptr;
    check(GPU(Malloc)(&data, std::max<int64_t>(bytes, 1)),
          ("allocating " + std::to_string(bytes) + " bytes").c_str());
    return data;
  }

  void release(void* data) noexcept override {
    try {
      const DeviceScope scope(device_);
      static_cast<void>(GPU(Free)(data));
    } catch (const std::runtime_error&) {
      // A device that cannot be chosen any more has taken its memory with it.
    }
  }

  void copy(void* to, const void* from, int64_t bytes) override {
    const DeviceScope scope(device_);
    synchronize();
    check(GPU(Memcpy)(to, from, bytes, GPU(MemcpyDefault)), "copying");
    synchronize();  // A copy to the device may return before it has arrived.
  }

  uint64_t checksum(const void* data, int64_t bytes) override {
    const DeviceScope scope(device_);
    unsigned long long sum = 0;
    copy(checksum_, &sum, sizeof(sum));
    add_checksum(data, bytes, checksum_, nullptr);
    copy(&sum, checksum_, sizeof(sum));
    return sum;
  }

  void synchronize() override {
    const DeviceScope scope(device_);
    check(GPU(DeviceSynchronize)(), "waiting for the device");
  }

  void fill(void* data, uint8_t byte, int64_t bytes, const Execution& execution) override {
    const DeviceScope scope(device_);
    check(GPU(MemsetAsync)(data, byte, bytes, stream_of(execution)), "filling memory");
  }

  void generate(const TensorView& tensor, const Distribution& distribution,
                const Execution& execution) override {
    const DeviceScope scope(device_);
    gpu::generate(tensor, distribution, execution.stream);
  }

  void read_pass(const void* data, int64_t bytes, const Execution& execution) override {
    const DeviceScope scope(device_);
    gpu::read_pass(data, bytes, execution.stream);
  }

  void copy_pass(void* to, const void* from, int64_t bytes, const Execution& execution) override {
    const DeviceScope scope(device_);
    gpu::copy_pass(to, from, bytes, execution.stream);
  }

  void hold(double milliseconds, const Execution& execution) override {
    const DeviceScope scope(device_);
    spin(static_cast<int64_t>(milliseconds * top_clock_khz_), execution.stream);
  }

  void start_timer(const Execution& execution) override { record(start_, execution); }
  void stop_timer(const Execution& execution) override { record(stop_, execution); }

  double elapsed_ms() override {
    const DeviceScope scope(device_);
    float milliseconds = 0;
    check(GPU(EventSynchronize)(stop_), "waiting for the timer");
    check(GPU(EventElapsedTime)(&milliseconds, start_, stop_), "reading the timer");
    return milliseconds;
  }

 private:
  void record(GPU(Event_t) event, const Execution& execution) const {
    const DeviceScope scope(device_);
    check(GPU(EventRecord)(event, stream_of(execution)), "queueing a timer event");
  }

  int device_;
  int top_clock_khz_ = 0;
  GPU(Event_t) start_{};
  GPU(Event_t) stop_{};
  unsigned long long* checksum_ = nullptr;
};

}  // namespace

std::unique_ptr<Runtime> open_runtime(int device) { return std::make_unique<GpuRuntime>(device); }

}  // namespace rollmark::gpu
