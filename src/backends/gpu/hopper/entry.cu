#include "backends/gpu/head.h"
#include "backends/gpu/hopper/steps.cuh"
#include "backends/gpu/launch.cuh"

namespace rollmark::gpu {
namespace {

class HopperHead final : public FusedHead {
 public:
  HopperHead(int device, int processors) : device_(device), processors_(processors) {}

  std::string name() const override { return "wgmma"; }
  bool can_read(const Matrix& operand) const override { return hopper::can_copy(operand); }

  std::unique_ptr<ForwardSteps> forward(const ForwardTurn& turn,
                                        const Execution& execution) override {
    return hopper::start_forward(turn, device_, execution.stream);
  }

  std::unique_ptr<BackwardSteps> backward(const BackwardPass& pass,
                                          const Execution& execution) override {
    return hopper::start_backward(pass, device_, processors_, execution.stream);
  }

  void store_logits(const Head& head, const SampleArgs& args, float* bias,
                    const Execution& execution) override {
    const DeviceScope scope(device_);
    hopper::store_logits(head, args, bias, execution.stream);
  }

 private:
  int device_;
  int processors_;
};

}  // namespace

std::unique_ptr<FusedHead> open_fused_head(int device, const Chip& chip) {
  int major = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device),
        "describing the device");
  if (major != 9 || chip.largest_team == 1) return nullptr;
  return std::make_unique<HopperHead>(device, chip.processors);
}

}  // namespace rollmark::gpu
