// rollmark._bench: the worker of src/bench, serving providers that are written in Python.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bench/device_choice.h"
#include "bench/worker/serve.h"
#include "ops/backends.h"
#include "python_problem.h"
#include "rollmark/error.h"
#include "torch_provider.h"
#include "torch_rig.h"

namespace rollmark::python {
namespace {

/// Where we have a back end, both workers time with it, and so alike.
std::unique_ptr<TorchRig> rig_for(Device device, const nb::object& torch_device) {
  if (device.kind != DeviceKind::kCpu && bench::torch_rig_is_forced()) {
    return module_rig(device, torch_device);
  }
  try {
    return std::make_unique<TorchRig>(device, backend_for(device).runtime(), torch_device);
  } catch (const Unavailable&) {
    return module_rig(device, torch_device);  // The `timer` of its rows says so.
  }
}

class TorchWorker : public bench::Worker {
 public:
  TorchWorker(Device device, const nb::object& torch_device)
      : rig_(rig_for(device, torch_device)),
        device_(torch_device.attr("device")),
        loading_(nb::module_::import_("rollmark.bench.loading")) {
    if (device != Device{}) return;
    // Left alone, PyTorch counts cores in its own way, and the record names our count.
    nb::module_::import_("torch").attr("set_num_threads")(rig_->runtime().info().processors);
  }

  bench::Rig& rig() override { return *rig_; }

  // Asked for by name, `fused` runs here too.
  bool serves(std::string_view provider) override { return provider != bench::kFused; }

  std::string obstacle(const std::string& provider) override {
    return guarded(
        [&] { return nb::cast<std::string>(loading_.attr("obstacle")(provider, device_)); });
  }

  std::unique_ptr<bench::Provider> provider(const bench::Job& job) override {
    return guarded([&] {
      return torch_provider(loading_.attr("load")(job.what.workload, job.workload_file,
                                                  job.what.provider, job.source, device_, job.seed),
                            job.what, rig_->device());
    });
  }

  std::unique_ptr<bench::Problem> problem(const bench::Job& job) override {
    if (!job.workload_file) return Worker::problem(job);
    return std::make_unique<PythonProblem>(*rig_, job);
  }

 private:
  std::unique_ptr<TorchRig> rig_;
  nb::object device_;
  nb::module_ loading_;
};

std::unique_ptr<bench::Worker> open_worker(Device asked, const nb::callable& open_device) {
  const nb::object torch_device = open_device(to_string(asked.kind), asked.index);
  const Device device = bench::device_named(nb::cast<std::string>(torch_device.attr("name")));
  return std::make_unique<TorchWorker>(device, torch_device);
}

void describe(Environment& environment) {
  const nb::dict modules = nb::module_::import_("sys").attr("modules");
  if (!modules.contains("rollmark.bench.device")) return;  // PyTorch could not be imported.
  const nb::module_ loading = nb::module_::import_("rollmark.bench.loading");
  environment.peers = nb::cast<decltype(environment.peers)>(loading.attr("peer_versions")());
  environment.pytorch = nb::cast<std::string>(modules["torch"].attr("__version__"));
}

void serve(int descriptor, std::string_view device_name, const nb::callable& open_device) {
  const Device device = bench::device_named(device_name);
  bench::serve(
      descriptor, [&] { return guarded([&] { return open_worker(device, open_device); }); },
      describe);
}

}  // namespace
}  // namespace rollmark::python

NB_MODULE(_bench, module) { module.def("serve", rollmark::python::serve); }
