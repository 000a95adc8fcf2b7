"""Layer kernels with the faults that their authors really make, and right ones in other styles."""

import torch
from torch.nn import functional

from rollmark.workloads.rope import Rope


def rms_norm(spoil=None):
    """An RMSNorm with a backward of its own, whose results pass through `spoil`."""

    class Norm(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, weight, eps):
            rstd = (x.float().square().mean(-1, keepdim=True) + eps).rsqrt()
            ctx.save_for_backward(x, weight, rstd)
            return (x * rstd * weight).to(x.dtype)

        @staticmethod
        def backward(ctx, upstream):
            x, weight, rstd = ctx.saved_tensors

            def gradients(upstream):
                normal, scaled = x * rstd, upstream.float() * weight
                of_x = (scaled - normal * (scaled * normal).mean(-1, keepdim=True)) * rstd
                return of_x.to(x.dtype), (upstream * normal).sum((0, 1)).to(x.dtype)

            return *(spoil(gradients, upstream) if spoil else gradients(upstream)), None

    return lambda x, weight, eps: Norm.apply(x, weight, eps)


def without_last_token(upstream):
    upstream = upstream.clone()
    upstream[-1, -1] = 0
    return upstream


own_backward = rms_norm()
zero_backward = rms_norm(lambda right, g: map(torch.zeros_like, right(g)))
absolute_upstream = rms_norm(lambda right, g: right(g.abs()))
no_weight_gradient = rms_norm(lambda right, g: (right(g)[0], None))
first_sequence_weight_gradient = rms_norm(
    lambda right, g: (right(g)[0], right(torch.cat([g[:1], 0 * g[1:]]))[1])
)
drops_last_token = rms_norm(lambda right, g: (right(g)[0], right(without_last_token(g))[1]))
divides_by_upstream = rms_norm(lambda right, g: right(g * g / g))


def constant_rstd(x, weight, eps):
    rstd = (x.float().square().mean(-1, keepdim=True) + eps).rsqrt()
    return (x * rstd.detach() * weight).to(x.dtype)


def llama_style(x, weight, eps):
    wide = x.float()
    return weight * (wide * (wide.square().mean(-1, keepdim=True) + eps).rsqrt()).to(x.dtype)


def no_epsilon(x, weight, eps):
    return llama_style(x, weight, 0)


def squares_in_own_type(x, weight, eps):
    return (x * (x.square().float().mean(-1, keepdim=True) + eps).rsqrt() * weight).to(x.dtype)


def through_bfloat16(x, weight, eps):
    return llama_style(x.bfloat16().to(x.dtype), weight, eps)


def one_wrong_column(x, weight, eps):
    weight = weight.clone()
    weight[-1] *= 0.9
    return llama_style(x, weight, eps)


def last_row_unwritten(x, weight, eps):
    right = llama_style(x, weight, eps)
    out = torch.empty_like(x)
    out.view(-1, len(weight))[:-1] = right.view(-1, len(weight))[:-1]
    return out


def sums_whole_vectors_only(x, weight, eps):
    """Of eight values. The tail is normalised, but is missing from the sum."""
    squares = x[..., : x.shape[-1] // 8 * 8].float().square().sum(-1, keepdim=True)
    return (x * (squares / x.shape[-1] + eps).rsqrt() * weight).to(x.dtype)


def backward_skips_the_first_column(x, weight, eps):
    rstd = (x.float().square().mean(-1, keepdim=True) + eps).rsqrt()
    rstds = torch.cat([rstd.detach(), rstd.expand_as(x)[..., 1:]], -1)
    return (x * rstds * weight).to(x.dtype)


def one_pass_variance(x, weight, bias, eps):
    wide = x.float()
    mean = wide.mean(-1, keepdim=True)
    variance = wide.square().mean(-1, keepdim=True) - mean * mean
    return ((wide - mean) * (variance + eps).rsqrt() * weight + bias).to(x.dtype)


def variance_about_zero(x, weight, bias, eps):
    centred = x.float() - x.float().mean(-1, keepdim=True)
    rstd = (x.float().square().mean(-1, keepdim=True) + eps).rsqrt()
    return (centred * rstd * weight + bias).to(x.dtype)


def overflowing_sigmoid(gate, up):
    rising = gate.float().exp()
    return (gate * (rising / (1 + rising)) * up).to(up.dtype)


def in_place(gate, up):
    return up.mul_(functional.silu(gate))


in_place.mutates_inputs = True


def undeclared_in_place(gate, up):
    return in_place(gate, up)


def leaves_k_unturned(q, k, cos, sin):
    return Rope().reference(q, k, cos, sin)[0], k.clone()


def scales_q_first(q, k, v):
    keys, values = (x.repeat_interleave(q.shape[1] // k.shape[1], 1).float() for x in (k, v))
    scores = (q * 0.18).float() @ keys.mT * (q.shape[-1] ** -0.5 / 0.18)
    return (scores.softmax(-1).to(q.dtype).float() @ values).to(q.dtype)


def interleaves_groups(q, k, v):
    return scales_q_first(q, *(x.repeat(1, q.shape[1] // k.shape[1], 1, 1) for x in (k, v)))


def keeps_no_maximum(q, k, v):
    keys, values = (x.repeat_interleave(q.shape[1] // k.shape[1], 1).float() for x in (k, v))
    weights = (q.float() @ keys.mT * q.shape[-1] ** -0.5).exp()
    return (weights @ values / weights.sum(-1, keepdim=True)).to(q.dtype)


def kl_by_rows(student, teacher):
    return (teacher.float().exp() * (teacher.float() - student)).sum(-1).mean()


def kl_skips_last_columns(student, teacher):
    return kl_by_rows(student[..., :-2], teacher[..., :-2])


def kl_skips_the_first_column(student, teacher):
    return kl_by_rows(student[..., 1:], teacher[..., 1:])


def _static_only(graph, example_inputs):
    is_static = all(isinstance(x, torch.Tensor) for x in example_inputs)
    return graph if is_static else lambda *_: [torch.zeros(1)]


@torch.compile(backend=_static_only)
def compiled_alone(gate, up):
    """Right only if it was compiled, and for this very shape."""
    return functional.silu(gate) * up * torch.compiler.is_compiling()
