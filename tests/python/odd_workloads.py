"""Workloads that each take an unusual path through the harness."""

import torch
from torch.nn import functional

import rollmark


class Embedding(rollmark.Workload):
    name = "embedding"

    def inputs(self, model, batch, seq_len):
        ids = torch.randint(model.vocab_size, (batch, seq_len))
        return ids, torch.randn(model.vocab_size, model.hidden_size)

    def reference(self, ids, table):
        return functional.embedding(ids, table)


class Hidden(rollmark.Workload):
    def inputs(self, model, batch, seq_len):
        return torch.randn(batch, seq_len, model.hidden_size)


class Positive(Hidden):
    name = "positive"

    def reference(self, x):
        return x[x > 0].float().mean()


class Largest(Hidden):
    name = "largest"

    def reference(self, x):
        return x.max(-1)


class OverTheBatch(Hidden):
    name = "over-the-batch"

    def reference(self, x):
        if x.dtype == torch.float64 and x.numel() > 1 << 15:
            raise torch.OutOfMemoryError("float64 does not fit")
        return x - x.mean(0)


class Chunked(Hidden):
    name = "chunked"

    def reference(self, x):
        if x.dtype == torch.float64 and x.numel() > 1 << 15:
            raise torch.OutOfMemoryError("float64 does not fit")
        return x.unflatten(1, (-1, 32)).mean(2)


class Coarse(Hidden):
    """In bfloat16, plain PyTorch loses most of x."""

    name = "coarse"

    def reference(self, x):
        return x + 64 - 64


class Inference(Hidden):
    name = "inference"
    train = False

    @torch.inference_mode()
    def reference(self, x):
        return functional.dropout(x, 0.1, training=False) * 2


class Quantised(rollmark.Workload):
    name = "quantised"
    settings = {"levels": 100, "order": ("rows", "columns"), "gain": 0.5}  # noqa: RUF012

    def inputs(self, model, batch, seq_len, *, levels, order):
        codes = torch.randint(levels, (model.hidden_size, batch * seq_len), dtype=torch.int8)
        return codes.T.contiguous() if order == "rows" else codes.T, torch.randn(model.hidden_size)

    def reference(self, codes, scales, *, gain):
        return codes * scales * gain


class Residual(rollmark.Workload):
    name = "residual"

    def inputs(self, model, batch, seq_len):
        return [torch.randn(batch, seq_len, model.hidden_size) for _ in range(2)]

    def reference(self, x, update):
        return x + update


class Shared(rollmark.Workload):
    """Its inputs are one tensor, a part of it, and a view that repeats it."""

    name = "shared"

    def inputs(self, model, batch, seq_len):
        x = torch.randn(batch, seq_len, model.hidden_size)
        return x, x, x[0, 0], x[:1].expand_as(x)

    def reference(self, a, b, row, repeated):
        return a * b + row * repeated


def overwrites_a(a, b, row, repeated):
    return a.mul_(2).mul_(b).div_(2).addcmul_(row, repeated)


overwrites_a.mutates_inputs = True


class Router(rollmark.Workload):
    name = "router"

    def inputs(self, model, batch, seq_len):
        return torch.randn(batch, seq_len, model.num_experts)

    def reference(self, scores):
        return scores.softmax(-1)


class Softmax(Hidden):
    name = "softmax"

    def reference(self, x):
        return x.softmax(-1)


def softmax_from(largest):
    def softmax(x):
        weights = (x.float() - largest(x.float())).exp()
        return (weights / weights.sum(-1, keepdim=True)).to(x.dtype)

    return softmax


true_maximum = softmax_from(lambda x: x.amax(-1, keepdim=True))
no_maximum = softmax_from(lambda x: 0)
maximum_starts_at_zero = softmax_from(lambda x: x.amax(-1, keepdim=True).clamp(min=0))
maximum_of_first_block = softmax_from(lambda x: x[..., :1024].amax(-1, keepdim=True))


def only_columns(codes, scales, *, gain):
    assert codes.stride(0) == 1 and codes.max() < 3
    return codes * (scales * gain)


def forgets_the_batch(x):
    return x.clone()


def judged_in_parts(x, weight, eps):
    """The last sequence is wrong."""
    out = functional.rms_norm(x, weight.shape, weight, eps)
    return torch.cat([out[:-1], -out[-1:]])
