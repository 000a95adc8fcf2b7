#include <mutex>

#include "backends/sycl/device.h"
#include "backends/sycl/kernels.h"

namespace rollmark::xpu {
namespace {

class SyclBackend final : public Backend {
 public:
  explicit SyclBackend(const sycl::device& device) : device_(device) {}

  std::string name() const override { return device_.device().is_cpu() ? "sycl-cpu" : "sycl"; }

  // Made on demand, since it allocates.
  Runtime& runtime() override {
    std::call_once(opened_, [this] { runtime_ = open_runtime(device_); });
    return *runtime_;
  }

  void selected_logp(const LogpArgs& args, const Execution& execution) override {
    guarded("selected_logp", [&] { xpu::selected_logp(args, device_.stream(execution)); });
  }

  void selected_logp_backward(const LogpBackwardArgs& args, const Execution& execution) override {
    guarded("selected_logp_backward",
            [&] { xpu::selected_logp_backward(args, device_.stream(execution)); });
  }

  void sample(const SampleArgs& args, const Execution& execution) override {
    guarded("sample", [&] { xpu::sample(args, device_.stream(execution)); });
  }

  void hash_rows(const RowHashArgs& args, const Execution& execution) override {
    guarded("sample", [&] { xpu::hash_rows(args, device_.stream(execution)); });
  }

 private:
  OpenDevice device_;
  std::once_flag opened_;
  std::unique_ptr<Runtime> runtime_;
};

int device_count() {
  return guarded("listing devices", [] { return static_cast<int>(find_devices().size()); });
}

std::unique_ptr<Backend> open(int index) {
  return guarded("opening the device",
                 [&] { return std::make_unique<SyclBackend>(find_devices().at(index)); });
}

}  // namespace
}  // namespace rollmark::xpu

extern "C" const rollmark::Plugin rollmark_plugin{rollmark::xpu::device_count, rollmark::xpu::open};
