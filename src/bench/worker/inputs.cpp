#include "bench/worker/inputs.h"

#include <algorithm>
#include <utility>

#include "reference/convert.h"

namespace rollmark::bench {
namespace {

// Enough to change the answer of the first rows. Making a whole input again is slow on a CPU.
constexpr int64_t kDecoyElements = int64_t{1} << 19;

}  // namespace

Inputs::Inputs(Rig& rig, const Problem& problem, uint64_t seed)
    : rig_(rig), problem_(problem), seed_(seed), checksums_(problem.inputs.size()) {
  for (const Input& input : problem.inputs) {
    const size_t which = buffers_.size();
    const std::optional<Buffer> own = problem.make(which);
    buffers_.push_back(own ? *own : rig.allocate(input.dtype, input.shape));
    if (own) continue;
    if (input.pattern.empty()) {
      generate(which, buffers_[which].view.elements(), false);
    } else {
      tile(which);
    }
  }
}

void Inputs::use_decoy(bool decoy) {
  if (std::exchange(decoy_, decoy) == decoy || problem_.toggle_decoy(buffers_)) return;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (!problem_.inputs[i].pattern.empty()) continue;
    generate(i, std::min(buffers_[i].view.elements(), kDecoyElements), decoy);
  }
}

void Inputs::seal() {
  for (size_t i = 0; i < buffers_.size(); ++i) checksums_[i] = checksum(i);
}

void Inputs::check_seal() const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (checksum(i) != checksums_[i]) {
      throw WrongAnswer("altered its input " + problem_.inputs[i].name);
    }
  }
}

void Inputs::generate(size_t which, int64_t elements, bool decoy) {
  Distribution distribution = problem_.inputs[which].distribution;
  distribution.seed = seed_;
  distribution.stream = 2 * which + (decoy ? 1 : 0);
  const TensorView& whole = buffers_[which].view;
  rig_.runtime().generate(TensorView::dense(whole.data, whole.dtype, {elements}, whole.device),
                          distribution, rig_.execution());
}

void Inputs::tile(size_t which) {
  const Buffer& buffer = buffers_[which];
  const std::vector<std::byte> once =
      reference::from_doubles(problem_.inputs[which].pattern, buffer.view.dtype);
  std::vector<std::byte> all;
  all.reserve(buffer.bytes());
  while (std::ssize(all) < buffer.bytes()) all.insert(all.end(), once.begin(), once.end());
  rig_.runtime().copy(buffer.view.data, all.data(), buffer.bytes());
}

uint64_t Inputs::checksum(size_t which) const {
  rig_.runtime().synchronize();
  return rig_.runtime().checksum(buffers_[which].view.data, buffers_[which].bytes());
}

}  // namespace rollmark::bench
