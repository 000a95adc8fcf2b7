"""The ops under torch.compile, fake tensors, subclasses and PyTorch's other tracers."""

import float64
import pytest
import torch
from float64 import assert_gradient, assert_same_bits, ids_for, peaked
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode

import rollmark

# Inductor compiles C++ for the CPU, which takes a while.
BACKENDS = ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)]


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


class Recorder(TorchDispatchMode):
    """Notes each call of one of our ops."""

    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, op, types, arguments=(), keywords=None):
        if op.namespace == "rollmark":
            self.calls[op] = arguments
        return op(*arguments, **(keywords or {}))

    def opcheck(self):
        for op, arguments in self.calls.items():
            if "backward" in op.name():
                arguments = tuple(x.detach() if torch.is_tensor(x) else x for x in arguments)
            torch.library.opcheck(op, arguments)


@pytest.mark.parametrize("every_option", [False, True])
def test_opcheck(device, every_option):
    logits = peaked(2, 4, 33, dtype=torch.bfloat16, device=device)[:, :-1].requires_grad_()
    ids = ids_for(logits, below=30)
    shared = {"temperature": ids / 30 + 0.5, "scale": 0.5, "softcap": 9.0, "vocab_size": 30}
    with Recorder() as recorder:
        if every_option:
            outputs = rollmark.selected_logp(
                logits, ids, mask=ids > 5, return_entropy=True, **shared
            )
            rollmark.sample(logits, top_k=ids, top_p=0.9, seed=ids, offset=3, **shared)
            rollmark.sample(logits, seed=1, max_support=5, top_n=2, **shared)
        else:
            outputs = [rollmark.selected_logp(logits, ids)]
            rollmark.sample(logits, seed=1)
            rollmark.sample(logits, seed=1, top_n=2)
        float64.weighted_sum(*outputs).backward()
    assert len(recorder.calls) == 4
    recorder.opcheck()


@pytest.mark.parametrize("backend", BACKENDS)
def test_compiled_training(device, backend):
    @torch.compile(fullgraph=True, backend=backend, dynamic=True)
    def score(logits, ids, mask):
        return rollmark.selected_logp(
            logits[:, :-1] * 2,
            ids,
            mask=mask,
            temperature=0.7,
            return_entropy=True,
            inplace_backward=True,
        )

    for batch in (3, 6):
        logits = peaked(batch, 5, 257, device=device).requires_grad_()
        doubled = logits.detach()[:, :-1] * 2
        ids = ids_for(doubled)
        options = {"mask": (ids % 3).float(), "temperature": 0.7}
        outputs = score(logits, ids, options["mask"])
        float64.weighted_sum(*outputs).backward()
        eager = rollmark.selected_logp(doubled, ids, return_entropy=True, **options)
        for output, expected in zip(outputs, eager, strict=True):
            assert_same_bits(output, expected)
        assert_gradient(logits.grad[:, :-1] / 2, float64.gradient(doubled, ids, True, **options))


@pytest.mark.parametrize("backend", BACKENDS)
def test_compiled_sampling_with_no_seed_draws_afresh(device, backend):
    @torch.compile(fullgraph=True, backend=backend)
    def draw_twice(logits):
        return rollmark.sample(logits, top_k=50, top_p=0.9).token, rollmark.sample(logits).token

    def run():
        torch.manual_seed(0)
        flat = torch.zeros(16, 4096, device=device)
        return [tuple(token.tolist()) for _ in range(3) for token in draw_twice(flat)]

    first = run()
    assert len(set(first)) == 6
    assert run() == first


def test_a_decode_loop_is_not_compiled_at_every_step(device):
    def step(logits, seed, offset):
        return rollmark.sample(logits, top_k=50, top_p=0.9, seed=seed, offset=offset)

    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(step, fullgraph=True, backend=counter)
    logits = peaked(8, 257, device=device)
    for offset in range(2, 8):
        arguments = logits, 10 * offset, offset
        for output, expected in zip(compiled(*arguments), step(*arguments), strict=True):
            assert_same_bits(output, expected)
    assert counter.frame_count <= 2


@pytest.mark.parametrize("backend", BACKENDS)
def test_compiled_support_and_top_n(device, backend):
    def step(logits, max_support, top_n):
        return rollmark.sample(logits, top_k=9, seed=1, max_support=max_support, top_n=top_n)

    compiled = torch.compile(step, fullgraph=True, backend=backend)
    for batch, *lengths in [(3, 16, 4), (5, 8, 2), (5, 0, 2)]:
        arguments = peaked(batch, 257, device=device), *lengths
        torch.testing.assert_close(compiled(*arguments), step(*arguments), rtol=0, atol=0)


def both_ops(logits, ids):
    return rollmark.selected_logp(logits, ids), rollmark.sample(logits, seed=1).token


class Both(torch.nn.Module):
    def forward(self, logits, ids):
        return both_ops(logits, ids)


@pytest.mark.parametrize(
    "trace",
    [
        pytest.param(lambda inputs: make_fx(both_ops)(*inputs), id="make_fx"),
        pytest.param(lambda inputs: torch.export.export(Both(), inputs).module(), id="export"),
    ],
)
def test_a_trace_holds_the_ops(trace):
    logits, ids = peaked(4, 33), ids_for(peaked(4, 33))
    traced = trace((torch.zeros_like(logits), torch.zeros_like(ids)))
    for output, expected in zip(traced(logits, ids), both_ops(logits, ids), strict=True):
        assert_same_bits(output, expected)


def test_exported_with_no_gradient_and_then_trained():
    logits, ids = peaked(4, 33), ids_for(peaked(4, 33))
    exported = torch.export.export(Both(), (logits, ids)).module()
    float64.weighted_sum(exported(logits.requires_grad_(), ids)[0]).backward()
    assert_gradient(logits.grad, float64.gradient(logits, ids))


def test_an_exported_graph_refuses_to_train_the_temperature():
    class Score(torch.nn.Module):
        def forward(self, logits, ids, temperature):
            return rollmark.selected_logp(logits, ids, temperature=temperature)

    inputs = peaked(4, 33), ids_for(peaked(4, 33))
    exported = torch.export.export(Score(), (*inputs, torch.ones(4))).module()
    with pytest.raises(ValueError, match="temperature gets no gradient"):
        exported(*inputs, torch.ones(4, requires_grad=True))


def test_tensors_with_no_data():
    fake = FakeTensorMode().from_tensor(torch.zeros(2, 3, 33))
    for logits in (fake, torch.zeros(2, 3, 33, device="meta")):
        logp, token = both_ops(logits, logits.argmax(-1))
        assert (logp.shape, logp.dtype, type(logp)) == ((2, 3), torch.float32, type(logits))
        assert (token.shape, token.dtype, token.device) == ((2, 3), torch.int64, logits.device)


def test_a_subclass_sees_the_ops():
    first, second = peaked(4, 33), peaked(4, 33, seed=5)
    ids = ids_for(first)
    outputs = both_ops(TwoTensor(first, second), ids)
    for pair, a, b in zip(outputs, both_ops(first, ids), both_ops(second, ids), strict=True):
        assert_same_bits(pair.a, a)
        assert_same_bits(pair.b, b)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_vmap():
    logits = peaked(3, 4, 33)
    ids = ids_for(logits)
    mapped = torch.vmap(rollmark.selected_logp)(logits, ids)
    assert_same_bits(mapped, rollmark.selected_logp(logits, ids))
