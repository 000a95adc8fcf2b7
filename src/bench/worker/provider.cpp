#include "bench/worker/provider.h"

#include "ops/backends.h"

namespace rollmark::bench {
namespace {

class FusedCall : public Call {
 public:
  FusedCall(Rig& rig, const Problem& problem, std::span<const Buffer> inputs)
      : runtime_(rig.runtime()), execution_(rig.execution()), in_(views_of(inputs)) {
    for (const Output& output : problem.outputs) {
      outputs_.push_back(rig.allocate(output.dtype, output.shape));
    }
    out_ = views_of(outputs_);
    work_ = problem.fused(rig, in_, out_);
  }

  void run() override { work_(execution_); }
  std::vector<Buffer> outputs() override { return outputs_; }
  void release() override {}

  void poison() override {
    for (const Buffer& output : outputs_) {
      runtime_.fill(output.view.data, kPoison, output.bytes(), execution_);
    }
  }

 private:
  Runtime& runtime_;
  Execution execution_;
  std::vector<Buffer> outputs_;
  std::vector<TensorView> in_;
  std::vector<TensorView> out_;
  Work work_;
};

class FusedProvider : public Provider {
 public:
  explicit FusedProvider(Rig& rig) : rig_(rig), backend_(backend_for(rig.device()).name()) {}

  std::string backend() const override { return backend_; }

  std::unique_ptr<Call> bind(const Problem& problem, std::span<const Buffer> inputs) override {
    backend_ = problem.fused_backend(views_of(inputs));
    return std::make_unique<FusedCall>(rig_, problem, inputs);
  }

 private:
  Rig& rig_;
  std::string backend_;
};

}  // namespace

std::unique_ptr<Provider> fused_provider(Rig& rig) { return std::make_unique<FusedProvider>(rig); }

}  // namespace rollmark::bench
