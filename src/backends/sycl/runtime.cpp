#include <unordered_set>

#include "backends/sycl/device.h"
#include "backends/sycl/passes.h"

namespace rollmark::xpu {
namespace {

using End = sycl::info::event_profiling::command_end;

double ms_between(uint64_t start_ns, uint64_t end_ns) {
  return static_cast<double>(end_ns - start_ns) * 1e-6;
}

// Lives as long as the process, so it frees nothing of its own.
class SyclRuntime final : public Runtime {
 public:
  explicit SyclRuntime(OpenDevice& device)
      : device_(device), word_(static_cast<uint64_t*>(allocate(sizeof(uint64_t)))) {}

  DeviceInfo info() override { return device_.info(); }
  ClockState clocks() override { return {}; }

  // A driver that does not say is taken to have all its memory free.
  int64_t free_bytes() override {
    const sycl::device& device = device_.device();
    if (!device.has(sycl::aspect::ext_intel_free_memory)) return info().memory_bytes;
    const uint64_t free = device.get_info<sycl::ext::intel::info::device::free_memory>();
    return std::min(static_cast<int64_t>(free), info().memory_bytes);
  }

  void* allocate(int64_t bytes) override {
    void* data = sycl::aligned_alloc_device(256, std::max<int64_t>(bytes, 1), device_.queue());
    if (data == nullptr) throw OutOfMemory("allocating " + std::to_string(bytes) + " bytes failed");
    return data;
  }

  // Unlike cudaFree, sycl::free does not wait for the kernels that use the memory.
  void release(void* data) noexcept override {
    try {
      for (sycl::queue queue : queues_) queue.wait();
      sycl::free(data, device_.queue());
    } catch (const sycl::exception&) {  // The device is lost, and the next call will say so.
    }
  }

  void copy(void* to, const void* from, int64_t bytes) override {
    synchronize();
    guarded("copying", [&] { device_.queue().memcpy(to, from, bytes).wait_and_throw(); });
  }

  uint64_t checksum(const void* data, int64_t bytes) override {
    uint64_t sum = 0;
    copy(word_, &sum, sizeof(sum));
    guarded("checksum", [&] { add_checksum(data, bytes, word_, stream({})); });
    copy(&sum, word_, sizeof(sum));
    return sum;
  }

  void synchronize() override {
    guarded("waiting for the device", [&] {
      for (sycl::queue queue : queues_) queue.wait_and_throw();
    });
  }

  void fill(void* data, uint8_t byte, int64_t bytes, const Execution& execution) override {
    guarded("filling memory", [&] { stream(execution).queue.memset(data, byte, bytes); });
  }

  void generate(const TensorView& tensor, const Distribution& distribution,
                const Execution& execution) override {
    guarded("making inputs", [&] { xpu::generate(tensor, distribution, stream(execution)); });
  }

  void read_pass(const void* data, int64_t bytes, const Execution& execution) override {
    guarded("read pass", [&] { xpu::read_pass(data, bytes, word_, stream(execution)); });
  }

  void copy_pass(void* to, const void* from, int64_t bytes, const Execution& execution) override {
    guarded("copy pass", [&] { xpu::copy_pass(to, from, bytes, stream(execution)); });
  }

  void hold(double milliseconds, const Execution& execution) override {
    guarded("holding the stream", [&] {
      if (steps_per_ms_ == 0) steps_per_ms_ = measure_spin();
      spin(static_cast<int64_t>(milliseconds * steps_per_ms_), word_, stream(execution).queue);
    });
  }

  void start_timer(const Execution& execution) override { start_ = mark(execution); }
  void stop_timer(const Execution& execution) override { stop_ = mark(execution); }

  double elapsed_ms() override {
    return guarded("reading the timer", [&] {
      stop_.wait_and_throw();
      return ms_between(start_.get_profiling_info<End>(), stop_.get_profiling_info<End>());
    });
  }

 private:
  // SYCL cannot wait for a whole device, so we wait for every queue that we were shown.
  Stream stream(const Execution& execution) {
    const Stream stream = device_.stream(execution);
    queues_.insert(stream.queue);
    return stream;
  }

  // A tag also works on PyTorch's queues, which do not profile.
  sycl::event mark(const Execution& execution) {
    return guarded("queueing a timer event", [&] {
      return sycl::ext::oneapi::experimental::submit_profiling_tag(stream(execution).queue);
    });
  }

  // A kernel has no portable clock to read. The best of a few, since the first wakes the device.
  double measure_spin() {
    constexpr int64_t kSteps = 1 << 17;
    double best_ms = kInfinity;
    for (int attempt = 0; attempt < 3; ++attempt) {
      sycl::event event = spin(kSteps, word_, device_.queue());
      event.wait_and_throw();
      const uint64_t start = event.get_profiling_info<sycl::info::event_profiling::command_start>();
      best_ms = std::min(best_ms, ms_between(start, event.get_profiling_info<End>()));
    }
    return kSteps / best_ms;
  }

  OpenDevice& device_;
  std::unordered_set<sycl::queue> queues_{device_.queue()};
  uint64_t* word_;
  double steps_per_ms_ = 0;
  sycl::event start_;
  sycl::event stop_;
};

}  // namespace

std::unique_ptr<Runtime> open_runtime(OpenDevice& device) {
  return std::make_unique<SyclRuntime>(device);
}

}  // namespace rollmark::xpu
