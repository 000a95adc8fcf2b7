"""Calls of `score` and `linear_score` on made-up inputs, held against float64."""

import random

import float64
import torch
from torch.nn import functional

import rollmark

STATISTICS = rollmark.Scores._fields[1:]
DIFFERENTIABLE = rollmark.Scores._fields[:3]


def call(inputs, ids, **options):
    """`inputs` is [logits], [hidden, weight] or [hidden, weight, bias]."""
    if len(inputs) == 1:
        return rollmark.score(*inputs, ids, **options)
    bias = inputs[2] if len(inputs) == 3 else None
    return rollmark.linear_score(*inputs[:2], ids, bias=bias, **options)


def exact(inputs, ids, also=(), **options):
    fields = float64.scores(logits_of(inputs), ids, **options)
    return rollmark.Scores(**{name: fields[name] for name in ("logp", *also)})


def logits_of(inputs):
    return inputs[0] if len(inputs) == 1 else functional.linear(*inputs)


def operands(op, rows, vocab, device, dtype=torch.float32):
    """The inputs of `call`, for "score" or "linear_score"."""
    if op == "score":
        return [float64.peaked(*rows, vocab, dtype=dtype, device=device)]
    return list(float64.head(rows, 24, vocab, dtype, device)[:3])


def results(op, inputs, ids, trained=DIFFERENTIABLE, **options):
    """The scores, and the gradients that come from the fields in `trained`.

    Every value has its own signed upstream gradient, even one that is -inf.
    """
    leaves = [x.detach().requires_grad_() for x in inputs]
    scores = op(leaves, ids, **options)
    outputs = [getattr(scores, name) for name in trained if getattr(scores, name) is not None]
    upstream = [
        torch.arange(x.numel(), device=x.device).add(phase).cos().view(x.shape).to(x.dtype)
        for phase, x in enumerate(outputs)
    ]
    return scores, torch.autograd.grad(outputs, leaves, upstream)


def assert_scores(actual, expected, of_head):
    for name, got, right in zip(expected._fields, actual, expected, strict=True):
        if right is None:
            assert got is None, name
        elif name == "top_token":
            torch.testing.assert_close(got, right)
        elif of_head:
            assert got.dtype == torch.float32
            torch.testing.assert_close(got.double(), right, atol=1e-3, rtol=0)
        else:
            float64.assert_values(got, right)


def check(inputs, ids, op=call, trained=DIFFERENTIABLE, **options):
    scores, gradients = results(op, inputs, ids, trained, **options)
    expected, right = results(exact, [x.double() for x in inputs], ids, trained, **options)
    assert_scores(scores, expected, of_head=len(inputs) > 1)
    assert [x.dtype for x in gradients] == [x.dtype for x in inputs]
    coarsest = max((x.dtype for x in inputs), key=lambda dtype: torch.finfo(dtype).eps)
    float64.assert_head_gradients(gradients, right, coarsest)
    return scores, gradients


def random_call(seed, rows, vocab, device):
    """Ids and options of every kind, with repeats, gaps, and ids that a support lacks."""
    choose, generator = random.Random(seed), torch.Generator().manual_seed(seed)

    def draw(below, *shape):
        return torch.randint(below, (*rows, *shape), generator=generator).to(device)

    vocab_size = choose.choice([None, vocab - vocab // 5])
    length = choose.choice([None, 1, 3, 40])
    ids, options = draw(vocab_size or vocab, length or 1), {"vocab_size": vocab_size}
    if width := choose.choice([0, 0, 2, 7, 70]):
        support = draw(vocab_size or vocab, width)
        ids = ids.where(draw(4, length or 1) == 0, support.gather(-1, draw(width, length or 1)))
        support = support.masked_fill(draw(6, width) == 0, -1)
        options["support"] = support.to(choose.choice([torch.int32, torch.int64]))
    ids = ids.masked_fill(draw(8, length or 1) == 0, -100)
    extras = {"temperature": draw(4) / 2, "mask": draw(5), "scale": 0.6, "softcap": 8.0}
    options |= {name: value for name, value in extras.items() if choose.random() < 0.4}
    options["also"] = tuple(name for name in STATISTICS if choose.random() < 0.4)
    ids = ids.to(choose.choice([torch.int32, torch.int64]))
    return ids if length else ids.squeeze(-1), options
