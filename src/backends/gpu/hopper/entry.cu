#include "backends/gpu/head.h"
#include "backends/gpu/hopper/fused_head.h"
#include "backends/gpu/launch.cuh"

namespace rollmark::gpu {
namespace {

class HopperHead final : public FusedHead {
 public:
  explicit HopperHead(int device) : device_(device) {}

  std::string name() const override { return "wgmma"; }
  bool can_read(const Matrix& operand) const override { return hopper::can_read(operand); }
  int64_t rows_per_turn() const override { return hopper::kRowsPerTurn; }

  int64_t forward_scratch_bytes(int64_t rows, int64_t columns) const override {
    return hopper::forward_scratch_bytes(rows, columns);
  }

  int64_t gradient_scratch_bytes(int64_t rows, int64_t columns) const override {
    return hopper::gradient_scratch_bytes(rows, columns);
  }

  void linear_logp(const Head& head, const LogpArgs& args, Scratch scratch,
                   const Execution& execution) override {
    const DeviceScope scope(device_);
    hopper::linear_logp(head, args, scratch, execution.stream);
  }

  void logit_gradients(const Head& head, const LogpBackwardArgs& args, const float* scale,
                       Scratch scratch, const Execution& execution) override {
    const DeviceScope scope(device_);
    hopper::logit_gradients(head, args, scale, scratch, execution.stream);
  }

 private:
  int device_;
};

}  // namespace

std::unique_ptr<FusedHead> open_fused_head(int device, const Chip& chip) {
  int major = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device),
        "describing the device");
  if (major != 9 || chip.largest_team == 1) return nullptr;
  return std::make_unique<HopperHead>(device);
}

}  // namespace rollmark::gpu
