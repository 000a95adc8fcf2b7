#include "bench/workloads/linear/floor.h"

#include <algorithm>

#include "base/integers.h"
#include "bench/sizes.h"
#include "ops/backends.h"
#include "ops/linear/job.h"

namespace rollmark::bench {
namespace {

class BareProducts {
 public:
  BareProducts(Rig& rig, const Case& of, const ProductRows& rows)
      : kernels_(backend_for(rig.device()).head()),
        dtype_(kernels_.operand_type(dtype_of(of))),
        tokens_(rows.forward),
        live_(rows.backward),
        trains_weight_(rows.trains_weight),
        scratch_(rig.allocate(DType::kBool, std::array{kernels_.library().scratch_bytes})) {
    const int64_t size = of.shape.at("hidden");
    // The library's fast products need a multiple of 8, so a trainer would pad the vocabulary.
    const int64_t vocab = round_up(of.shape.at("vocab"), 8);
    hidden_ = matrix(rig, tokens_, size, 1);
    weight_ = matrix(rig, vocab, size, 1 / std::sqrt(static_cast<float>(size)));
    if (live_ > 0) grad_hidden_ = matrix(rig, live_, size);
    if (trains_weight_) grad_weight_ = matrix(rig, vocab, size);
    const int64_t room = rig.runtime().free_bytes() / 2 / (vocab * size_of(dtype_));
    logits_ = matrix(rig, std::clamp<int64_t>(room, 1, tokens_), vocab);
  }

  void operator()(const Execution& execution) const {
    const auto multiply = [&](const Product& product) {
      kernels_.multiply(product, {scratch_.view.data, scratch_.bytes()}, execution);
    };
    for (int64_t first = 0; first < tokens_; first += logits_.rows) {
      const int64_t count = std::min(logits_.rows, tokens_ - first);
      const auto hidden = [&](int64_t rows) { return linear::rows_of(hidden_, first, rows); };
      multiply({{hidden(count)}, {weight_, true}, linear::rows_of(logits_, 0, count)});
      const int64_t live = std::min(count, live_ - first);
      if (live <= 0) continue;
      const Matrix logits = linear::rows_of(logits_, 0, live);
      multiply({{logits}, {weight_}, linear::rows_of(grad_hidden_, first, live)});
      if (trains_weight_) multiply({{logits, true}, {hidden(live)}, grad_weight_, first > 0});
    }
  }

 private:
  /// Rows are aligned, as the fastest kernels need. Operands are random: zeros draw less power, and
  /// would run at a higher clock.
  Matrix matrix(Rig& rig, int64_t rows, int64_t columns, float deviation = 0) {
    const int64_t stride = round_up(columns, 64);
    const TensorView view =
        buffers_.emplace_back(rig.allocate(dtype_, std::array{rows, stride})).view;
    if (deviation > 0) {
      rig.runtime().generate(view, {.stream = buffers_.size(), .scale = deviation},
                             rig.execution());
    }
    return {view.data, dtype_, rows, columns, stride};
  }

  HeadKernels& kernels_;
  DType dtype_;
  int64_t tokens_;
  int64_t live_;
  bool trains_weight_;
  Buffer scratch_;
  std::vector<Buffer> buffers_;
  Matrix hidden_;
  Matrix weight_;
  Matrix logits_;
  Matrix grad_hidden_;
  Matrix grad_weight_;
};

}  // namespace

Work bare_products(Rig& rig, const Case& of, const ProductRows& rows) {
  return BareProducts(rig, of, rows);
}

}  // namespace rollmark::bench
