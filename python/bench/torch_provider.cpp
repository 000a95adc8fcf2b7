#include "torch_provider.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>

#include "torch_rig.h"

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
    if (result_.is_valid()) guarded([&] { bound_.attr("poison")(result_, bench::kPoison); });
  }

  void release() override { result_.reset(); }

 private:
  nb::object bound_;
  nb::object run_;
  nb::object result_;
  Device device_;
};

class TorchProvider : public bench::Provider {
 public:
  TorchProvider(nb::object kernel, Device device) : kernel_(std::move(kernel)), device_(device) {}

  std::string backend() const override {
    const nb::object name = kernel_.attr("backend");
    return name.is_none() ? our_backend_ : nb::cast<std::string>(name);
  }

  std::string caveat() const override { return nb::cast<std::string>(kernel_.attr("caveat")); }

  std::unique_ptr<bench::Call> bind(const bench::Problem& problem,
                                    std::span<const bench::Buffer> inputs) override {
    if (kernel_.attr("backend").is_none()) {
      our_backend_ = problem.fused_backend(bench::views_of(inputs));
    }
    nb::list arguments;
    nb::list differentiated;
    nb::list upstream;
    nb::dict keywords;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bench::Role role = problem.inputs[i].role;
      (role == bench::Role::kUpstream ? upstream : arguments).append(tensor_of(inputs[i]));
      if (role == bench::Role::kDifferentiated) differentiated.append(tensor_of(inputs[i]));
    }
    for (const auto& [value, keyword] : problem.scalars) {
      if (keyword.empty()) {
        arguments.append(value);
      } else {
        keywords[keyword.c_str()] = value;
      }
    }
    return guarded([&] {
      const nb::object bound_call = nb::module_::import_("rollmark.bench.call").attr("BoundCall");
      return std::make_unique<TorchCall>(
          bound_call(kernel_.attr("function"), arguments, keywords, differentiated, upstream),
          device_);
    });
  }

 private:
  nb::object kernel_;
  std::string our_backend_;
  Device device_;
};

}  // namespace

std::unique_ptr<bench::Provider> torch_provider(nb::object kernel, Device device) {
  return std::make_unique<TorchProvider>(std::move(kernel), device);
}

}  // namespace rollmark::python
