"""The ops written plainly in float64 PyTorch, and inputs that are hard on them."""

import math

import torch

DTYPES = [torch.float16, torch.bfloat16, torch.float32]


def peaked(*shape, dtype=torch.float32, device="cpu", seed=0):
    """Logits like a language model's: a normal bulk under a few that are much larger."""
    generator = torch.Generator().manual_seed(seed)
    head = torch.empty(shape).exponential_(generator=generator)
    return (torch.randn(shape, generator=generator) + 1.5 * head).to(device, dtype)


def ids_for(logits, below=None, seed=1):
    generator = torch.Generator().manual_seed(seed)
    ids = torch.randint(below or logits.shape[-1], logits.shape[:-1], generator=generator)
    return ids.to(logits.device)


def scaled(logits, temperature=1.0, softcap=None, vocab_size=None, scale=1.0):
    values = logits.double()[..., :vocab_size] * scale
    if softcap is not None:
        values = softcap * torch.tanh(values / softcap)
    if torch.is_tensor(temperature):
        temperature = temperature.double().where(temperature != 0, 1).unsqueeze(-1)
    return values / temperature


def scores(logits, ids, support=None, mask=None, ignore_index=-100, **options):
    """Every field of `Scores`, by name."""
    values = scaled(logits, **options)
    lists = ids if ids.ndim == logits.ndim else ids.unsqueeze(-1)
    live = lists != ignore_index
    if mask is not None:
        live &= mask.unsqueeze(-1) != 0
    places = (lists * live).long()
    logps = values.log_softmax(-1)
    logp = logps.gather(-1, places)
    if support is not None:
        kept = (support.unsqueeze(-1) == torch.arange(values.shape[-1], device=ids.device)).any(-2)
        dropped = ~kept & kept.any(-1, keepdim=True)  # An empty support would give NaN gradients.
        logp = values.masked_fill(dropped, -math.inf).log_softmax(-1).gather(-1, places)
        logp = logp.where(kept.gather(-1, places), -math.inf)
    statistics = {
        "entropy": -(logps.exp() * logps.clamp(min=-1e4)).sum(-1),
        "logsumexp": values.logsumexp(-1),
        "log_sum_sq_probs": (2 * logps.detach()).logsumexp(-1),
        "mean_logit": values.detach().mean(-1),
    }
    counts = live.any(-1)
    return {
        "logp": logp.where(live, 0).view(ids.shape),
        **{name: value.where(counts, 0) for name, value in statistics.items()},
        "top_token": values.argmax(-1).where(counts, -1),
    }


def logp_and_entropy(logits, ids, **options):
    exact = scores(logits, ids, **options)
    return exact["logp"], exact["entropy"]


def weighted_sum(*outputs):
    """A loss that gives each row of each output its own upstream gradient."""
    total = 0
    for phase, output in enumerate(outputs):
        weights = torch.arange(output.numel(), device=output.device).add(phase).cos()
        total = total + (output * weights.view(output.shape)).sum()
    return total


def gradient(logits, ids, with_entropy=False, **options):
    """The gradient of `weighted_sum` of the log-probabilities, and perhaps the entropies."""
    exact = logits.detach().double().requires_grad_()
    outputs = logp_and_entropy(exact, ids, **options)
    return torch.autograd.grad(weighted_sum(*outputs[: 1 + with_entropy]), exact)[0]


def sampled_logps(logits, top_k=0, top_p=1.0, min_p=0.0, **options):
    """[rows, V] log-probabilities after filtering, by a sort; -inf where a token is dropped."""
    values = scaled(logits, **options)
    ordered = values.neg().sort(-1).values
    larger = torch.searchsorted(ordered, values.neg())
    if top_k > 0:
        values = values.masked_fill(larger >= top_k, -math.inf)
    if top_p < 1:
        running = values.softmax(-1).sort(-1, descending=True).values.cumsum(-1)
        above = torch.nn.functional.pad(running, (1, 0)).gather(-1, larger)
        values = values.masked_fill((above >= top_p) & (larger > 0), -math.inf)
    share = (values - values.amax(-1, keepdim=True)).exp()
    return values.masked_fill(share < min_p, -math.inf).log_softmax(-1)


def head(rows, size, vocab, dtype, device, below=None):
    """Hidden states, a weight that gives logits of deviation 3, a bias and ids."""
    generator = torch.Generator().manual_seed(0)
    hidden, weight, bias = (
        torch.randn(shape, generator=generator) for shape in ((*rows, size), (vocab, size), vocab)
    )
    tensors = (x.to(device, dtype) for x in (hidden, weight * 3 / size**0.5, bias))
    return *tensors, torch.randint(below or vocab, rows, generator=generator).to(device)


def head_results(op, inputs, ids, **options):
    """The outputs of op(hidden, weight, ids[, bias]), and the gradients of `weighted_sum`."""
    leaves = [x.detach().requires_grad_() for x in inputs]
    outputs = op(*leaves[:2], ids, *leaves[2:], **options)
    return outputs, torch.autograd.grad(weighted_sum(*outputs), leaves)


def assert_head_gradients(actual, expected, dtype):
    """Norm by norm: logit gradients and the result are each rounded at most once, to `dtype`."""
    for got, right in zip(actual, expected, strict=True):
        assert got.shape == right.shape
        assert (got - right).norm() <= (torch.finfo(dtype).eps + 1e-4) * right.norm()


def assert_values(actual, expected):
    """The bound on float32 outputs that the documentation gives."""
    assert actual.dtype == torch.float32
    torch.testing.assert_close(actual.double(), expected.double(), atol=2e-5, rtol=2e-6)


def assert_gradient(actual, expected):
    """Element by element: float32 arithmetic, then one rounding."""
    info = torch.finfo(actual.dtype)
    torch.testing.assert_close(actual.double(), expected, rtol=info.eps + 2e-5, atol=2e-6)


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    as_bytes = [
        each.detach().contiguous().view(-1).view(torch.uint8) for each in (actual, expected)
    ]
    assert torch.equal(*as_bytes)
