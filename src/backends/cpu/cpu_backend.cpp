#include "backends/cpu/cpu_backend.h"

#include "backends/cpu/cpu_runtime.h"
#include "backends/cpu/head.h"
#include "backends/cpu/logp.h"
#include "backends/cpu/places.h"
#include "backends/cpu/sample.h"

namespace rollmark::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  std::string name() const override { return "cpu-" + std::string(active_kernels().target); }
  Runtime& runtime() override { return *runtime_; }
  HeadKernels& head() override { return *head_; }

  void selected_logp(const LogpArgs& args, const Execution& execution) override {
    logp_forward(active_kernels(), args, execution.threads);
  }

  void selected_logp_backward(const LogpBackwardArgs& args, const Execution& execution) override {
    logp_backward(active_kernels(), args, execution.threads);
  }

  void statistics(const StatisticsArgs& args, const Execution& execution) override {
    cpu::statistics(active_kernels(), args, execution.threads);
  }

  void each_row(int64_t rows, const PlaceStep& step, const Execution& execution) override {
    cpu::each_row(active_kernels(), rows, step, execution.threads);
  }

  void sample(const SampleArgs& args, const Execution& execution) override {
    sample_rows(active_kernels(), args, execution.threads);
  }

  void sample_ranked(const SampleArgs& args, const Execution& execution) override {
    sample(args, execution);
  }

  void hash_rows(const RowHashArgs& args, const Execution& execution) override {
    cpu::hash_rows(active_kernels(), args, execution.threads);
  }

 private:
  std::unique_ptr<Runtime> runtime_ = open_runtime();
  std::unique_ptr<HeadKernels> head_ = open_head();
};

}  // namespace

std::unique_ptr<Backend> open_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace rollmark::cpu
