#include "rollmark/sample.h"

#include "ops/backends.h"
#include "ops/sampling.h"

namespace rollmark {

void sample(const TensorView& logits, const SampleOutputs& out, const SampleOptions& options,
            const Execution& execution) {
  const Batch batch("sample", "logits", logits);
  const MatrixOperand matrix = batch.matrix("logits", logits);
  SampleArgs args = checked_sampling(batch, batch.width(), out, options);
  args.logits = matrix;
  if (batch.rows() == 0) return;
  Backend& backend = backend_for(logits.device);
  derive_offsets(args, options, matrix, args.columns, backend, execution);
  draw(args, backend, execution);
}

}  // namespace rollmark
