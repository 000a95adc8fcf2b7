"""Providers of the logp workloads: right ones in several styles, and ones with ordinary bugs.

Each is written on logits. `linear_NAME` is the same function after the head's product.
"""

import torch
from torch.nn import functional

from rollmark.providers import native

BLOCK = 256


def _pick(values, ids):
    return values.gather(-1, ids[..., None])[..., 0]


def _online(x, rescales=True, start=-torch.inf):
    """logsumexp, a block at a time."""
    largest, total = torch.full_like(x[..., 0], start), torch.zeros_like(x[..., 0])
    for block in x.split(BLOCK, -1):
        new = torch.maximum(largest, block.detach().amax(-1))
        kept = (largest - new).exp() if rescales else 1
        largest, total = new, total * kept + (block - new[..., None]).exp().sum(-1)
    return largest + total.log()


def _forward(compute):
    """From compute(float32 logits, ids), with autograd's backward."""
    return lambda logits, ids: compute(logits.float(), ids)


def _normalised_by(logsumexp):
    return _forward(lambda x, ids: _pick(x, ids) - logsumexp(x))


def _backward(gradient):
    """A right forward, with gradient(probabilities, one-hot ids, upstream) as its backward."""

    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, logits, ids):
            ctx.save_for_backward(logits, ids)
            return native.logp(logits, ids)

        @staticmethod
        def backward(ctx, upstream):
            logits, ids = ctx.saved_tensors
            hot = torch.zeros(logits.shape, device=ids.device).scatter_(-1, ids[..., None], 1)
            return gradient(logits.float().softmax(-1), hot, upstream[..., None]), None

    return lambda logits, ids: Function.apply(logits, ids)


# Right.


def stock_cross_entropy(logits, ids):
    loss = functional.cross_entropy(logits.flatten(0, 1), ids.flatten(), reduction="none")
    return -loss.view(ids.shape)


def row_by_row(logits, ids):
    return torch.stack([native.logp(*row) for row in zip(logits, ids, strict=True)])


def in_float64(logits, ids):
    return _pick(logits.double().log_softmax(-1), ids)


def _base_two(x):
    x = x * 1.4426950408889634
    largest = x.detach().amax(-1, keepdim=True)
    return (largest[..., 0] + (x - largest).exp2().sum(-1).log2()) * 0.6931471805599453


difference = _normalised_by(lambda x: x.logsumexp(-1))
online = _normalised_by(_online)
base_two = _normalised_by(_base_two)
by_hand = _backward(lambda p, hot, g: g * (hot - p))


class _InPlace(torch.autograd.Function):
    """Leaves the gradient in the logits, as Liger's cross-entropy does."""

    @staticmethod
    def forward(ctx, logits, ids):
        logp = logits.float().log_softmax(-1)
        hot = torch.zeros_like(logp).scatter_(-1, ids[..., None], 1)
        ctx.gradient = logits.data.copy_(hot - logp.exp())
        return _pick(logp, ids)

    @staticmethod
    def backward(ctx, upstream):
        return ctx.gradient.mul_(upstream[..., None]), None


def in_place(logits, ids):
    return _InPlace.apply(logits, ids)


in_place.mutates_inputs = True


def in_place_unannounced(logits, ids):
    return _InPlace.apply(logits, ids)


# Wrong in the forward.


def _maximum_of_first_block(x):
    largest = x.detach()[..., :BLOCK].amax(-1, keepdim=True)
    return largest[..., 0] + (x - largest).exp().sum(-1).log()


no_maximum = _normalised_by(lambda x: x.exp().sum(-1).log())
maximum_starts_at_zero = _normalised_by(lambda x: _online(x, start=0))
maximum_of_first_block = _normalised_by(_maximum_of_first_block)
never_rescales = _normalised_by(lambda x: _online(x, rescales=False))
skips_the_last_column = _normalised_by(lambda x: x[..., :-1].logsumexp(-1))
skips_the_first_column = _normalised_by(lambda x: x[..., 1:].logsumexp(-1))
pads_with_zeros = _normalised_by(lambda x: functional.pad(x, (0, 3)).logsumexp(-1))
pads_with_the_last_column = _normalised_by(lambda x: torch.cat([x, x[..., -1:]], -1).logsumexp(-1))
clamps_logits = _forward(lambda x, ids: native.logp(x.clamp(-80, 80), ids))
log_of_softmax = _forward(lambda x, ids: _pick(x.softmax(-1), ids).log())
adds_an_epsilon = _forward(lambda x, ids: (_pick(x.softmax(-1), ids) + 1e-20).log())
takes_id_zero_for_padding = _forward(lambda x, ids: native.logp(x, ids) * (ids > 0))
loses_the_last_id = _forward(lambda x, ids: native.logp(x, ids.clamp(max=x.shape[-1] - 2)))


@_normalised_by
def drops_ties_with_the_maximum(x):
    largest = x.detach().amax(-1, keepdim=True)
    others = (x - largest).exp().where(x < largest, 0).sum(-1)
    return x.amax(-1) + others.log1p()


@_normalised_by
def wrong_only_when_wide(x):
    return x.exp().sum(-1).log() if x.shape[-1] > 1000 else x.logsumexp(-1)


# Wrong in the backward.


def _zeroed(gradient, column):
    gradient[..., column] = 0
    return gradient


absolute_upstream = _backward(lambda p, hot, g: g.abs() * (hot - p))
skips_rows_unless_positive = _backward(lambda p, hot, g: g.clamp(min=0) * (hot - p))
skips_small_upstreams = _backward(lambda p, hot, g: g * (g.abs() > 1e-3) * (hot - p))
leaves_unused_rows_unscaled = _backward(lambda p, hot, g: g.where(g != 0, 1) * (hot - p))
divides_by_the_upstream = _backward(lambda p, hot, g: g * g / g * (hot - p))
target_gradient_of_one = _backward(lambda p, hot, g: g * torch.where(hot > 0, 1, -p))
backward_skips_the_last_column = _backward(lambda p, hot, g: g * (hot - _zeroed(p, -1)))
drops_small_probabilities = _backward(lambda p, hot, g: g * (hot - p * (p > 2**-9)))
first_rows_upstream = _backward(lambda p, hot, g: g[:1, :1] * (hot - p))
three_percent_off = _backward(lambda p, hot, g: 1.03 * g * (hot - p))


def _after_the_product(function):
    return lambda hidden, weight, ids: function(functional.linear(hidden, weight), ids)


for _name, _function in [*globals().items()]:
    if callable(_function) and not _name.startswith("_"):
        globals()[f"linear_{_name}"] = _after_the_product(_function)


# The head's own.


def linear_in_float32(hidden, weight, ids):
    return native.logp(hidden.float() @ weight.float().T, ids)


def linear_by_chunks(hidden, weight, ids):
    sums = [functional.linear(hidden, chunk).float().logsumexp(-1) for chunk in weight.split(BLOCK)]
    return (hidden.float() * weight[ids]).sum(-1) - torch.stack(sums).logsumexp(0)


def linear_weight_takes_absolute_upstream(hidden, weight, ids):
    to_hidden = native.logp(hidden @ weight.detach().T, ids)
    to_weight = absolute_upstream(hidden.detach() @ weight.T, ids)
    return to_hidden + (to_weight - to_weight.detach())


def ignores_the_support(logits, ids, support):
    return native.logp(logits, ids)


def counts_empty_places(logits, ids, support):
    logits = logits.float()
    return _pick(logits, ids) - logits.gather(-1, support.clamp(min=0).long()).logsumexp(-1)


def linear_counts_empty_places(hidden, weight, ids, support):
    return counts_empty_places(hidden @ weight.T, ids, support)


def linear_leaves_unused_weight_rows_dirty(hidden, weight, ids, support):
    unused = torch.ones_like(weight[:, :1]).index_fill(0, support.flatten().clamp(min=0).long(), 0)
    dirt = (weight * unused).float().sum()
    return native.linear_logp(hidden, weight, ids, support=support)[0] + (dirt - dirt.detach())


def linear_counts_a_repeated_id_once(hidden, weight, ids):
    logp = native.linear_logp(hidden, weight, ids)[0]
    repeats = (ids[..., None] == ids[..., None, :]).tril(-1).any(-1)
    return logp.where(~repeats, logp.detach())
