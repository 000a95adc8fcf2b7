#pragma once

#include "bench/protocol.h"
#include "bench/worker/problem.h"
#include "torch_rig.h"

namespace rollmark::python {

/// A rollmark.bench.problem.Problem: PyTorch makes its inputs, and judges its outputs.
class PythonProblem : public bench::Problem {
 public:
  PythonProblem(TorchRig& rig, const bench::Job& job);
  PythonProblem(TorchRig& rig, nb::object python);

  /// A rollmark.bench.call.BoundCall.
  nb::object bind(const nb::object& kernel, std::span<const bench::Buffer> given) const;

  std::optional<bench::Buffer> make(size_t which) const override;
  bool toggle_decoy(std::span<const bench::Buffer> given) const override;
  std::optional<bench::Finding> judge(std::span<const bench::Buffer> given,
                                      std::span<const bench::Buffer> got,
                                      bool in_full) const override;
  void check(bench::Row& /*row*/) const override {
    throw std::logic_error("a Python workload is judged whole");
  }
  std::vector<std::unique_ptr<Problem>> companions(uint64_t seed) const override;
  std::string verified() const override;
  std::string caveat() const override;
  bench::Work floor(bench::Rig& rig) const override;

 private:
  nb::object call(const char* method, auto... arguments) const {
    return guarded([&] { return python_.attr(method)(arguments...); });
  }

  TorchRig& rig_;
  nb::object python_;
};

}  // namespace rollmark::python
