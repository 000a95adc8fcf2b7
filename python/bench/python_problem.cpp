#include "python_problem.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace rollmark::python {
namespace {

nb::object open_problem(TorchRig& rig, const bench::Job& job) {
  // Making the inputs and judging take memory that is not the case's. Its measured peak is still
  // held to the limit.
  rig.lift_limit();
  return guarded([&] {
    const nb::object open = nb::module_::import_("rollmark.bench.problem").attr("open_problem");
    return open(to_json(job).dump(), rig.torch_device(), bench::kPoison);
  });
}

template <class Tensor>
std::vector<Tensor> outlines(const nb::object& list) {
  using Outline = std::tuple<std::string, std::string, std::vector<int64_t>>;
  std::vector<Tensor> tensors;
  for (const auto& [name, dtype, shape] : nb::cast<std::vector<Outline>>(list)) {
    tensors.push_back({name, dtype_named(dtype), shape});
  }
  return tensors;
}

nb::list tensors_of(std::span<const bench::Buffer> buffers) {
  nb::list tensors;
  for (const bench::Buffer& buffer : buffers) tensors.append(tensor_of(buffer));
  return tensors;
}

}  // namespace

PythonProblem::PythonProblem(TorchRig& rig, const bench::Job& job)
    : PythonProblem(rig, open_problem(rig, job)) {}

PythonProblem::PythonProblem(TorchRig& rig, nb::object python)
    : rig_(rig), python_(std::move(python)) {
  inputs = outlines<bench::Input>(python_.attr("inputs"));
  outputs = outlines<bench::Output>(python_.attr("outputs"));
  rows = nb::cast<int64_t>(python_.attr("rows"));
  about = nb::cast<std::string>(python_.attr("about"));
}

nb::object PythonProblem::bind(const nb::object& kernel,
                               std::span<const bench::Buffer> given) const {
  return call("bind", kernel, tensors_of(given));
}

std::optional<bench::Buffer> PythonProblem::make(size_t which) const {
  rig_.lift_limit();
  return rig_.adopt(buffer_of(call("make", which), rig_.device()));
}

bool PythonProblem::toggle_decoy(std::span<const bench::Buffer> given) const {
  call("toggle_decoy", tensors_of(given));
  return true;
}

std::optional<bench::Finding> PythonProblem::judge(std::span<const bench::Buffer> given,
                                                   std::span<const bench::Buffer> got,
                                                   bool in_full) const {
  const auto [fault, max_error, checked] = nb::cast<std::tuple<std::string, double, int64_t>>(
      call("judge", tensors_of(given), tensors_of(got), in_full));
  return bench::Finding{fault, max_error, checked};
}

std::vector<std::unique_ptr<bench::Problem>> PythonProblem::companions(uint64_t /*seed*/) const {
  std::vector<std::unique_ptr<Problem>> all;
  const nb::object list = call("companions");
  for (const nb::handle each : list) {
    all.push_back(std::make_unique<PythonProblem>(rig_, nb::borrow(each)));
  }
  return all;
}

std::string PythonProblem::verified() const { return nb::cast<std::string>(call("verified")); }

std::string PythonProblem::caveat() const { return nb::cast<std::string>(call("caveat")); }

bench::Work PythonProblem::floor(bench::Rig& rig) const {
  return bench::plain_passes(rig, {{nb::cast<int64_t>(python_.attr("read_bytes")),
                                    nb::cast<int64_t>(python_.attr("written_bytes"))}});
}

}  // namespace rollmark::python
