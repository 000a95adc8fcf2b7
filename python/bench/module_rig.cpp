#include <nanobind/stl/string.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "ops/backends.h"
#include "torch_rig.h"

namespace rollmark::python {
namespace {

constexpr int64_t kChecksumPiece = int64_t{64} << 20;
// What a kernel may gain on PyTorch's plain pass, and what a launch may add to an unheld one.
constexpr double kGainOnPass = 0.5;
constexpr double kLaunchMs = 0.05;

uintptr_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }

Runtime& host() { return backend_for({}).runtime(); }

std::shared_ptr<void> host_memory(int64_t bytes) {
  return {host().allocate(bytes), [](void* data) { host().release(data); }};
}

/// Over a rollmark.bench.runtime.ModuleRuntime. Work goes to PyTorch's current stream.
class ModuleRuntime : public Runtime {
 public:
  ModuleRuntime(Device device, const nb::object& torch_device)
      : device_(device),
        torch_device_(torch_device),
        python_(
            nb::module_::import_("rollmark.bench.runtime").attr("ModuleRuntime")(torch_device)) {}

  template <class Value>
  Value get(const char* name) const {
    return nb::cast<Value>(python_.attr(name));
  }

  nb::object call(const char* method, auto... arguments) {
    return guarded([&] { return python_.attr(method)(arguments...); });
  }

  DeviceInfo info() override {
    const auto identity = [&](const char* name) {
      return nb::cast<std::string>(python_.attr("identity").attr(name));
    };
    return {.name = get<std::string>("name"),
            .architecture = identity("architecture"),
            .compute_capability = identity("compute_capability"),
            .driver = identity("driver"),
            .runtime = identity("runtime"),
            .memory_bytes = get<int64_t>("memory_bytes"),
            .cache_bytes = get<int64_t>("cache_bytes"),
            .uuid = get<std::string>("uuid")};
  }

  ClockState clocks() override { return {}; }
  int64_t free_bytes() override { return nb::cast<int64_t>(call("free_bytes")); }

  void* allocate(int64_t bytes) override {
    const bench::Buffer buffer = guarded([&] {
      return buffer_of(torch_device_.attr("allocate")("bool", nb::make_tuple(bytes)), device_);
    });
    return allocated_.emplace(buffer.view.data, buffer).first->first;
  }

  void release(void* data) noexcept override { allocated_.erase(data); }

  void copy(void* to, const void* from, int64_t bytes) override {
    const nb::gil_scoped_acquire held;  // Verification reads from several threads.
    if (bytes > 0) call("copy", number_of(to), number_of(from), bytes);
  }

  // On the host, since not every device has 64-bit integer arithmetic in PyTorch.
  uint64_t checksum(const void* data, int64_t bytes) override {
    const std::shared_ptr<void> piece = host_memory(std::min(bytes, kChecksumPiece));
    const auto* words = static_cast<const uint64_t*>(piece.get());
    uint64_t sum = 0;
    for (int64_t at = 0; at < bytes; at += kChecksumPiece) {
      const int64_t size = std::min(kChecksumPiece, bytes - at);
      copy(piece.get(), static_cast<const std::byte*>(data) + at, size);
      for (int64_t i = 0; i < size / 8; ++i) sum += checksum_term(words[i], at / 8 + i);
      if (size % 8 == 0) continue;
      uint64_t last = 0;
      std::memcpy(&last, words + size / 8, size % 8);
      sum += checksum_term(last, (at + size) / 8);
    }
    return sum;
  }

  void synchronize() override { call("synchronize"); }

  void fill(void* data, uint8_t byte, int64_t bytes, const Execution& /*execution*/) override {
    call("fill", number_of(data), byte, bytes);
  }

  // The copy waits for the device, so no hold outlasts this call.
  void generate(const TensorView& tensor, const Distribution& distribution,
                const Execution& /*execution*/) override {
    const int64_t bytes = tensor.elements() * size_of(tensor.dtype);
    const std::shared_ptr<void> values = host_memory(bytes);
    host().generate(TensorView::dense(values.get(), tensor.dtype, {tensor.elements()}, {}),
                    distribution, {});
    copy(tensor.data, values.get(), bytes);
  }

  void read_pass(const void* data, int64_t bytes, const Execution& /*execution*/) override {
    call("read_pass", number_of(data), bytes);
  }

  void copy_pass(void* to, const void* from, int64_t bytes,
                 const Execution& /*execution*/) override {
    call("copy_pass", number_of(to), number_of(from), bytes);
  }

  void hold(double milliseconds, const Execution& /*execution*/) override {
    call("hold", milliseconds);
  }
  void start_timer(const Execution& /*execution*/) override { call("start_timer"); }
  void stop_timer(const Execution& /*execution*/) override { call("stop_timer"); }
  double elapsed_ms() override { return nb::cast<double>(call("elapsed_ms")); }

 private:
  Device device_;
  nb::object torch_device_;
  nb::object python_;
  std::map<void*, bench::Buffer> allocated_;
};

/// A base of its own, so that the runtime is made before the rig and outlives it.
struct RuntimeOwner {
  ModuleRuntime owned;
};

class ModuleRig : RuntimeOwner, public TorchRig {
 public:
  ModuleRig(Device device, const nb::object& torch_device)
      : RuntimeOwner{{device, torch_device}}, TorchRig(device, owned, torch_device) {}

  int device_count() const override { return owned.get<int>("device_count"); }

  std::string clock_name() const override {
    return is_held() ? "torch-events-held" : "torch-events-unheld";
  }

  double floor_tolerance_ms(double floor_ms) const override {
    return kGainOnPass * floor_ms + (is_held() ? 0 : kLaunchMs);
  }

  void read_from_threads(const std::function<void()>& reading) override {
    const nb::gil_scoped_release released;
    reading();
  }

  void reset_memory(std::optional<int64_t> limit_bytes) override {
    owned.call("forget_passes");
    flush_cache();  // Its memory is PyTorch's here, and has to exist before the count starts.
    TorchRig::reset_memory(limit_bytes);
  }

 private:
  bool is_held() const { return owned.get<bool>("can_hold"); }
};

}  // namespace

std::unique_ptr<TorchRig> module_rig(Device device, const nb::object& torch_device) {
  return std::make_unique<ModuleRig>(device, torch_device);
}

}  // namespace rollmark::python
