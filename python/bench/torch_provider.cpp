#include "torch_provider.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>

#include "python_problem.h"

namespace rollmark::python {
namespace {

class TorchCall : public bench::Call {
 public:
  TorchCall(nb::object bound, Device device)
      : bound_(std::move(bound)), run_(bound_.attr("run")), device_(device) {}

  void run() override {
    result_ = guarded([&] { return run_(); });
  }

  std::vector<bench::Buffer> outputs() override {
    return guarded([&] {
      std::vector<bench::Buffer> buffers;
      const nb::object tensors = bound_.attr("outputs")(result_);
      for (const nb::handle tensor : tensors) buffers.push_back(buffer_of(tensor, device_));
      return buffers;
    });
  }

  void poison() override {
    if (!result_.is_valid()) return;
    result_ = guarded([&] { return bound_.attr("poison")(result_, bench::kPoison); });
  }

  void release() override { result_.reset(); }

 private:
  nb::object bound_;
  nb::object run_;
  nb::object result_;
  Device device_;
};

/// Params leave out a setting at its default, so a function need not know of one that is not used.
nb::dict keywords_of(const Case& of) {
  nb::dict keywords;
  for (const bench::Setting& setting : bench::find_workload(of.workload)->settings()) {
    const auto given = of.params.find(setting.name);
    if (!setting.is_keyword || given == of.params.end()) continue;
    using enum bench::Range::Kind;
    const double* number = std::get_if<double>(&given->second);
    const bool whole =
        number != nullptr && (setting.numbers->kind == kWhole || setting.numbers->kind == kBytes);
    keywords[setting.name.c_str()] =
        whole ? nb::cast(static_cast<int64_t>(*number)) : nb::cast(given->second);
  }
  return keywords;
}

class TorchProvider : public bench::Provider {
 public:
  TorchProvider(nb::object kernel, Case of, Device device)
      : kernel_(std::move(kernel)), case_(std::move(of)), device_(device) {}

  std::string backend() const override {
    const nb::object name = kernel_.attr("backend");
    return name.is_none() ? our_backend_ : nb::cast<std::string>(name);
  }

  std::string caveat() const override { return nb::cast<std::string>(kernel_.attr("caveat")); }

  bool mutates_inputs() const override { return nb::cast<bool>(kernel_.attr("mutates_inputs")); }

  std::unique_ptr<bench::Call> bind(const bench::Problem& problem,
                                    std::span<const bench::Buffer> inputs) override {
    if (const auto* own = dynamic_cast<const PythonProblem*>(&problem)) {
      return std::make_unique<TorchCall>(own->bind(kernel_, inputs), device_);
    }
    if (kernel_.attr("backend").is_none()) {
      our_backend_ = problem.fused_backend(bench::views_of(inputs));
    }
    nb::list arguments;
    nb::list differentiated;
    nb::list upstream;
    const nb::dict keywords = keywords_of(case_);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bench::Input& input = problem.inputs[i];
      const nb::handle tensor = tensor_of(inputs[i]);
      if (input.role == bench::Role::kKeyword) {
        keywords[input.name.c_str()] = tensor;
      } else {
        (input.role == bench::Role::kUpstream ? upstream : arguments).append(tensor);
      }
      if (input.role == bench::Role::kDifferentiated) differentiated.append(tensor);
    }
    return guarded([&] {
      const nb::object bound_call = nb::module_::import_("rollmark.bench.call").attr("BoundCall");
      return std::make_unique<TorchCall>(
          bound_call(kernel_, arguments, keywords, differentiated, upstream), device_);
    });
  }

 private:
  nb::object kernel_;
  Case case_;
  std::string our_backend_;
  Device device_;
};

}  // namespace

std::unique_ptr<bench::Provider> torch_provider(nb::object kernel, const Case& of, Device device) {
  return std::make_unique<TorchProvider>(std::move(kernel), of, device);
}

}  // namespace rollmark::python
