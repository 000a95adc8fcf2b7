#include "ops/sampling.h"

namespace rollmark {
namespace {

bool is_share(float value) { return value >= 0 && value <= 1; }

/// A setting that gives the length of a list, and so asks for the outputs that go with it.
class ListSetting {
 public:
  ListSetting(const Batch& batch, std::string_view name, int64_t length, int64_t most)
      : batch_(batch), name_(name), length_(static_cast<int>(length)) {
    if (length < 0 || length > most) {
      batch.refuse(name, "be from 0 to " + std::to_string(most), std::to_string(length));
    }
  }

  int length() const { return length_; }

  template <class T>
  T* output(std::string_view name, const std::optional<TensorView>& tensor, DType dtype,
            int64_t per_row) const {
    if (tensor.has_value() != (length_ > 0)) {
      batch_.refuse(name, "be given exactly when " + std::string(name_) + " is above 0",
                    tensor ? "a tensor" : "none");
    }
    return tensor ? static_cast<T*>(batch_.buffer(name, *tensor, dtype, per_row)) : nullptr;
  }

 private:
  const Batch& batch_;
  std::string_view name_;
  int length_;
};

RankedOutputs ranked_outputs(const Batch& batch, const SampleOutputs& out,
                             const SampleOptions& options) {
  const ListSetting support(batch, "max_support", options.max_support, kMaxSupport);
  const ListSetting top(batch, "top_n", options.top_n, kMaxTopN);
  return {
      .max_support = support.length(),
      .top_n = top.length(),
      .support = support.output<int32_t>("support", out.support, DType::kInt32, support.length()),
      .support_size = support.output<int32_t>("support_size", out.support_size, DType::kInt32, 1),
      .top_tokens = top.output<int64_t>("top_tokens", out.top_tokens, DType::kInt64, top.length()),
      .top_logp = top.output<float>("top_logp", out.top_logp, DType::kFloat32, top.length()),
  };
}

}  // namespace

SampleArgs checked_sampling(const Batch& batch, int64_t width, const SampleOutputs& out,
                            const SampleOptions& options) {
  const auto* seeds = std::get_if<TensorView>(&options.seed);
  return {
      .rows = batch.rows(),
      .columns = batch.columns(width, options.vocab_size),
      .softcap = batch.softcap(options.softcap, options.scale),
      .temperature = batch.temperature(options.temperature, options.scale),
      .top_k = batch.setting("top_k", options.top_k),
      .top_p = batch.setting("top_p", options.top_p, is_share, "from 0 to 1"),
      .min_p = batch.setting("min_p", options.min_p, is_share, "from 0 to 1"),
      .seed = batch.setting("seed", options.seed),
      .offset = options.offset ? batch.setting("offset", *options.offset) : IntegerSetting{},
      .stream_per_row = seeds == nullptr || seeds->rank == 0,
      .random_words = options.random_words ? batch.integers("random_words", *options.random_words)
                                           : RowOperand{},
      .token = static_cast<int64_t*>(batch.buffer("token", out.token, DType::kInt64)),
      .logp = static_cast<float*>(batch.buffer("logp", out.logp, DType::kFloat32)),
      .unfiltered_logp = static_cast<float*>(
          batch.buffer("unfiltered_logp", out.unfiltered_logp, DType::kFloat32)),
      .ranked = ranked_outputs(batch, out, options),
  };
}

void derive_offsets(SampleArgs& args, const SampleOptions& options, const MatrixOperand& rows,
                    int64_t columns, Backend& backend, const Execution& execution) {
  if (options.offset || options.random_words) return;
  // A call may not allocate, so each row's hash waits in the place of its token.
  backend.hash_rows({rows, args.rows, columns, args.token}, execution);
  args.offset.rows = {args.token, DType::kInt64, 1, {args.rows}, {1}};
}

void draw(const SampleArgs& args, Backend& backend, const Execution& execution) {
  args.ranked.wanted() ? backend.sample_ranked(args, execution) : backend.sample(args, execution);
}

}  // namespace rollmark
