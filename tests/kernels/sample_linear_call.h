#pragma once

#include "kernels/linear_call.h"
#include "kernels/sample_call.h"

namespace rollmark::test {

/// A head whose logits are `rows`, which repeat over `tokens`, to the nearest 2^-10. Every sum in
/// its product is exact in float32, in any order. No logit may be infinite.
LinearCall head_giving(DType dtype, const std::vector<Row>& rows, int64_t tokens);

/// A head with exact sums too, in which every value of both operands counts.
LinearCall exact_head(DType dtype, int64_t tokens, int64_t hidden, int64_t vocab);
/// A bias that keeps those sums exact.
Logits exact_bias(DType dtype, int64_t vocab);

/// A call of `sample` on the head's logits, computed in float64 and rounded to float32. Each row
/// has a seed of its own.
SampleCall call_on(const LinearCall& head, std::vector<Settings> settings = {{}});

/// linear_sample with the options of `call`, whose logits it does not see.
SampleResult run(const LinearCall& head, const SampleCall& call);

/// `unfiltered_logp` and `top_logp` are those of linear_logp over all the head's rows, of which
/// `result` may hold only the first: to the bit on the path "cuda-wgmma", and else within 1e-5.
Fault check_trainer(const LinearCall& head, const SampleCall& call, const SampleResult& result);

/// That, and every output against float64. Only for a head with exact sums.
Fault check(const LinearCall& head, const SampleCall& call);

}  // namespace rollmark::test
