r"""A LayerNorm in Triton, forward and backward, for a workload of your own or the built-in one.

    rollmark run --workload-file examples/layernorm.py \
        --provider examples/triton_layernorm.py:layer_norm

With no GPU, Triton's interpreter runs it, slowly, which is enough to verify it: put
TRITON_INTERPRET=1 before the command, and add `--device cpu --dtype float16 --tokens 4`.
"""

import torch
import triton
import triton.language as tl

# Each program of the backward pass sums the weight's gradient over its own rows.
BACKWARD_PROGRAMS = 512


@triton.jit
def _forward(x, weight, bias, out, means, rstds, width, eps, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)  # Offsets pass 2^31 at real sizes.
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    values = tl.load(x + row * width + columns, mask=inside, other=0).to(tl.float32)
    mean = tl.sum(values) / width
    centred = tl.where(inside, values - mean, 0)
    rstd = tl.rsqrt(tl.sum(centred * centred) / width + eps)
    result = centred * rstd * tl.load(weight + columns, mask=inside).to(tl.float32)
    if bias is not None:
        result += tl.load(bias + columns, mask=inside).to(tl.float32)
    tl.store(out + row * width + columns, result, mask=inside)
    tl.store(means + row, mean)
    tl.store(rstds + row, rstd)


@triton.jit
def _backward(
    upstream, x, weight, means, rstds, grad_x, weight_sums, bias_sums, rows, width,
    BLOCK: tl.constexpr,
):  # fmt: skip
    program = tl.program_id(0)
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    scale = tl.load(weight + columns, mask=inside, other=0).to(tl.float32)
    weight_sum = tl.zeros([BLOCK], tl.float32)
    bias_sum = tl.zeros([BLOCK], tl.float32)
    row = program.to(tl.int64)
    while row < rows:  # With a recent NumPy, the interpreter of Triton 3.6 cannot run a `range`.
        at = row * width + columns
        rstd = tl.load(rstds + row)
        values = tl.load(x + at, mask=inside, other=0).to(tl.float32)
        normal = (values - tl.load(means + row)) * rstd
        gradient = tl.load(upstream + at, mask=inside, other=0).to(tl.float32)
        weight_sum += gradient * normal
        bias_sum += gradient
        scaled = gradient * scale
        through_statistics = (normal * tl.sum(scaled * normal) + tl.sum(scaled)) / width
        tl.store(grad_x + at, (scaled - through_statistics) * rstd, mask=inside)
        row += tl.num_programs(0)
    tl.store(weight_sums + program * width + columns, weight_sum, mask=inside)
    if bias_sums is not None:
        tl.store(bias_sums + program * width + columns, bias_sum, mask=inside)


def _one_row_at_a_time(width):
    block = triton.next_power_of_2(width)
    return {"BLOCK": block, "num_warps": min(max(block // 512, 1), 16)}


class _LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias, eps):
        x = x.contiguous()
        width = x.shape[-1]
        rows = x.numel() // width
        out = torch.empty_like(x)
        means, rstds = (x.new_empty(rows, dtype=torch.float32) for _ in range(2))
        _forward[(rows,)](
            x, weight, bias, out, means, rstds, width, eps, **_one_row_at_a_time(width)
        )
        ctx.save_for_backward(x, weight, means, rstds)
        ctx.has_bias = bias is not None
        return out

    @staticmethod
    def backward(ctx, upstream):
        x, weight, means, rstds = ctx.saved_tensors
        rows, width = len(means), len(weight)
        programs = min(rows, BACKWARD_PROGRAMS)
        grad_x = torch.empty_like(x)
        weight_sums = means.new_empty(programs, width)
        bias_sums = torch.empty_like(weight_sums) if ctx.has_bias else None
        _backward[(programs,)](
            upstream.contiguous(), x, weight, means, rstds, grad_x, weight_sums, bias_sums, rows,
            width, **_one_row_at_a_time(width),
        )  # fmt: skip
        grad_bias = bias_sums.sum(0).to(weight.dtype) if ctx.has_bias else None
        return grad_x, weight_sums.sum(0).to(weight.dtype), grad_bias, None


def layer_norm(x, weight, bias=None, eps=1e-5):
    return _LayerNorm.apply(x, weight, bias, eps)


# What the record says ran.
layer_norm.backend = "triton" if isinstance(_forward, triton.JITFunction) else "triton-interpreter"
