#include "rollmark/sample.h"

#include "ops/backends.h"
#include "ops/batch.h"

namespace rollmark {
namespace {

bool is_share(float value) { return value >= 0 && value <= 1; }

}  // namespace

void sample(const TensorView& logits, const SampleOutputs& out, const SampleOptions& options,
            const Execution& execution) {
  const Batch batch("sample", "logits", logits);
  const auto* seeds = std::get_if<TensorView>(&options.seed);
  SampleArgs args{
      .logits = batch.matrix("logits", logits),
      .rows = batch.rows(),
      .columns = batch.columns(batch.width(), options.vocab_size),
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
  };
  if (batch.rows() == 0) return;
  Backend& backend = backend_for(logits.device);
  if (!options.offset && !options.random_words) {
    // A call may not allocate, so each row's hash waits in the place of its token.
    backend.hash_rows({args.logits, args.rows, args.columns, args.token}, execution);
    args.offset.rows = {args.token, DType::kInt64, 1, {args.rows}, {1}};
  }
  backend.sample(args, execution);
}

}  // namespace rollmark
