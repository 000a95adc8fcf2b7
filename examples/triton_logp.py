r"""A Triton kernel of your own, verified and timed beside ours and PyTorch's.

On a GPU:

    rollmark run --workloads logp --provider examples/triton_logp.py:triton_logp

With no GPU, Triton's interpreter runs it, slowly, which is enough to verify it:

    TRITON_INTERPRET=1 rollmark run --device cpu --model gpt2 --tokens 4 \
        --workloads logp-fused --provider examples/triton_logp.py:triton_logp
"""

import torch
import triton
import triton.language as tl


@triton.jit
def _logp_kernel(logits, token_ids, out, vocab: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)  # Offsets pass 2^31 at real sizes.
    logits += row * vocab
    largest = float("-inf")
    total = 0.0
    for start in range(0, vocab, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        x = tl.load(logits + columns, mask=columns < vocab, other=float("-inf")).to(tl.float32)
        new_largest = tl.maximum(largest, tl.max(x))
        total = total * tl.exp(largest - new_largest) + tl.sum(tl.exp(x - new_largest))
        largest = new_largest
    selected = tl.load(logits + tl.load(token_ids + row)).to(tl.float32)
    tl.store(out + row, selected - largest - tl.log(total))


def triton_logp(logits, token_ids):
    out = torch.empty_like(token_ids, dtype=torch.float32)
    _logp_kernel[(out.numel(),)](logits, token_ids, out, logits.shape[-1], BLOCK=4096, num_warps=4)
    return out


# What the record says ran.
triton_logp.backend = (
    "triton" if isinstance(_logp_kernel, triton.JITFunction) else "triton-interpreter"
)
