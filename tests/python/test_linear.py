"""linear_logp against float64, and with the rest of PyTorch."""

import math
import os
import subprocess
import sys

import float64
import pytest
import torch
from float64 import DTYPES, assert_head_gradients, head, head_results
from test_op_streams import captured
from test_op_tracing import BACKENDS, Recorder
from torch.nn import functional

import rollmark
from rollmark import compat


def ours(hidden, weight, ids, bias=None, **options):
    return rollmark.linear_logp(hidden, weight, ids, bias=bias, return_entropy=True, **options)


def exact(hidden, weight, ids, bias=None, **options):
    return float64.logp_and_entropy(functional.linear(hidden, weight, bias), ids, **options)


def assert_matches(inputs, ids, op=ours, **options):
    outputs, gradients = head_results(op, inputs, ids, **options)
    expected, exact_gradients = head_results(exact, [x.double() for x in inputs], ids, **options)
    assert all(output.dtype == torch.float32 for output in outputs)
    torch.testing.assert_close([x.double() for x in outputs], list(expected), atol=1e-3, rtol=0)
    assert [x.dtype for x in gradients] == [x.dtype for x in inputs]
    assert_head_gradients(gradients, exact_gradients, inputs[0].dtype)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("size", [64, 100])
def test_every_option_matches_float64(device, dtype, size):
    hidden, weight, bias, ids = head((3, 7), size, 1003, dtype, device, below=1000)
    assert_matches([hidden, weight], ids)
    ids[0, 0] = -100
    options = {"temperature": ids.abs() / 1000 + 0.5, "mask": ids % 5 != 1, "softcap": 8.0}
    assert_matches([hidden, weight, bias.float()], ids, vocab_size=1000, scale=0.6, **options)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("scale", [0.125, 2.5])
def test_the_scale_applies_to_the_bias_too(device, dtype, scale):
    *inputs, ids = head((9,), 64, 1003, dtype, device)
    assert_matches(inputs, ids, scale=scale)


def test_a_greedy_row_scores_at_temperature_one(device):
    *inputs, ids = head((2,), 64, 300, torch.bfloat16, device)
    mixed = head_results(ours, inputs, ids, temperature=torch.tensor([0.0, 1], device=device))
    torch.testing.assert_close(mixed, head_results(ours, inputs, ids), atol=0, rtol=0)


def test_no_less_accurate_than_pytorchs_bfloat16(device):
    def plain(hidden, weight, ids):
        logps = functional.linear(hidden, weight).float().log_softmax(-1)
        return logps.gather(-1, ids[..., None])[..., 0], -(logps.exp() * logps).sum(-1)

    *inputs, _, ids = head((96,), 128, 3001, torch.bfloat16, device)
    expected = sum(head_results(exact, [x.double() for x in inputs], ids), ())
    results = [sum(head_results(op, inputs, ids), ()) for op in (ours, plain)]
    for mine, theirs, right in zip(*results, expected, strict=True):
        assert (mine - right).norm() <= (theirs - right).norm()


def test_float16_keeps_the_softmax_under_a_tiny_upstream(device):
    # Each logit's gradient is far below float16's least number; their sums are not.
    hidden, weight, _, ids = head((64,), 64, 2000, torch.float16, device)
    hidden, weight = hidden / 1024, weight * 1024
    found = []
    for op, leaf in ((ours, hidden.clone()), (exact, hidden.double())):
        logp, _ = op(leaf.requires_grad_(), weight.to(leaf.dtype), ids)
        found.append(torch.autograd.grad(logp.sum() * 2e-7, leaf))
    assert_head_gradients(*found, torch.bfloat16)


def test_sliced_states_and_a_frozen_weight(device):
    hidden, weight, _, ids = head((2, 5), 16, 50, torch.bfloat16, device)
    found = []
    for op, leaf in ((exact, hidden.double()), (ours, hidden.clone())):
        with Recorder() as recorder:
            outputs = op(leaf.requires_grad_()[:, :-1], weight.to(leaf.dtype), ids[:, 1:])
            found.insert(0, torch.autograd.grad(float64.weighted_sum(*outputs), leaf))
    assert_head_gradients(*found, torch.bfloat16)
    wanted = recorder.calls[torch.ops.rollmark.linear_logp_backward.default][3]
    assert list(wanted) == [True, False, False]


def test_a_weight_mapped_from_a_file_at_an_odd_offset():
    hidden, weight, _, ids = head((3,), 16, 50, torch.float32, "cpu")
    file = bytearray(1 + weight.nbytes)
    mapped = torch.frombuffer(file, dtype=weight.dtype, offset=1).view(weight.shape)
    assert_matches([hidden, mapped.copy_(weight)], ids)


def test_masked_rows_may_hold_nan(device):
    hidden, weight, _, ids = head((6,), 32, 300, torch.bfloat16, device)
    mask = torch.arange(6, device=device) % 2
    clean = head_results(ours, [hidden, weight], ids, mask=mask)
    hidden[::2] = math.nan
    torch.testing.assert_close(head_results(ours, [hidden, weight], ids, mask=mask), clean)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_bad_id_that_the_loss_leaves_out_adds_nothing(device, dtype):
    *inputs, _ = head((4,), 32, 300, dtype, device)
    found = []
    for first in (-1, 0):
        leaves = [x.clone().requires_grad_() for x in inputs]
        logp, _ = ours(*leaves[:2], torch.tensor([first, 1, 2, 3], device=device), leaves[2])
        found.append(torch.autograd.grad(logp[1:].sum(), leaves))
    torch.testing.assert_close(*found, atol=0, rtol=0)


@pytest.mark.parametrize("when", ["forward", "backward", "autocast"])
@pytest.mark.parametrize("name", ["hidden", "weight", "bias"])
def test_freed_storage_is_refused(device, name, when):
    *tensors, ids = head((100,), 8, 100, torch.float32, device)
    views = [x[50:].requires_grad_() for x in tensors]
    ids = ids[50:] // 2
    logp, _ = ours(*views[:2], ids, views[2])
    views[["hidden", "weight", "bias"].index(name)].untyped_storage().resize_(0)
    refused = pytest.raises(ValueError, match=f"{name} must have a storage .* freed")
    with refused, torch.autocast(device, enabled=when == "autocast"):
        logp.sum().backward() if when == "backward" else ours(*views[:2], ids, views[2])


def test_a_small_workspace_is_kept_to_or_refused(device):
    *inputs, _, ids = head((300,), 16, 8000, torch.bfloat16, device)
    library = 32 << 20 if device == "cuda" else 0

    def limited(*arguments):
        return ours(*arguments, workspace_bytes=library + 500_000)

    assert_matches(inputs, ids, limited)
    with pytest.raises(ValueError, match=r"the workspace must hold at least \d+ bytes, got 100"):
        ours(*inputs, ids, workspace_bytes=100)


@pytest.mark.parametrize("rows", [(), (0,), (2, 0)], ids=str)
def test_one_token_and_none(device, rows):
    *inputs, ids = head(rows, 16, 40, torch.float32, device)
    assert_matches(inputs, ids)


def test_autocast_casts_as_it_does_for_a_linear_layer(device):
    hidden, weight, bias, ids = head((5,), 32, 100, torch.float32, device)
    with torch.autocast(device, torch.bfloat16):
        outputs, gradients = head_results(ours, [hidden.bfloat16(), weight, bias], ids)
    cast = head_results(ours, [hidden.bfloat16(), weight.bfloat16(), bias], ids)
    torch.testing.assert_close(outputs, cast[0], atol=0, rtol=0)
    assert gradients[1].dtype == torch.float32 and torch.equal(gradients[1], cast[1][1].float())


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"weight": torch.zeros(9, 5)}, ValueError, "weight must have 4 columns"),
        ({"weight": torch.zeros(9, 4).double()}, ValueError, "weight must be float16, bfloat16 or"),
        ({"weight": torch.zeros(4)}, ValueError, "weight must have 2 dimensions"),
        ({"weight": None}, TypeError, "weight must be a torch.Tensor"),
        ({"bias": torch.zeros(8)}, ValueError, r"bias must have shape \[9\]"),
        ({"ids": torch.zeros(2).long()}, ValueError, r"token_ids must have shape \[3\]"),
        ({"vocab_size": 10}, ValueError, "vocab_size must be from 1 to 9"),
        ({"workspace_bytes": 0}, ValueError, "workspace_bytes must be above 0"),
    ],
)
def test_bad_arguments_are_named(change, error, words):
    good = {"hidden": torch.zeros(3, 4), "weight": torch.zeros(9, 4), "ids": torch.zeros(3).long()}
    with pytest.raises(error, match=words):
        ours(**good | change)


@pytest.mark.slow
def test_a_missing_blas_blocks_the_dense_product_alone(tmp_path):
    script = """
import torch, rollmark
x, ids = torch.zeros(2, 2), torch.zeros(2).long()
print(rollmark.selected_logp(x, ids).shape)
rollmark.linear_logp(x.requires_grad_(), x, ids, support=ids[:, None]).sum().backward()
print(x.grad.shape)
rollmark.linear_logp(x, x, ids)
"""
    environment = {**os.environ, "ROLLMARK_BLAS": str(tmp_path / "none.so")}
    ran = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=False
    )
    assert "[2]" in ran.stdout and "[2, 2]" in ran.stdout
    assert "linear_logp on the CPU needs a BLAS" in ran.stderr


@pytest.mark.parametrize("every_option", [False, True])
def test_opcheck(device, every_option):
    hidden, weight, bias, ids = head((2, 3), 16, 33, torch.bfloat16, device, below=30)
    options = {"temperature": ids / 30 + 0.5, "mask": ids > 5, "softcap": 9.0, "vocab_size": 30}
    # opcheck compares every byte of every tensor, and a cache has some that nothing writes.
    with Recorder() as recorder:
        if every_option:
            head_results(ours, [hidden, weight, bias], ids, cache_bytes=0, **options)
        else:
            rollmark.linear_logp(
                hidden, weight.requires_grad_(), ids, cache_bytes=0
            ).sum().backward()
    assert len(recorder.calls) == 2
    recorder.opcheck()


@pytest.mark.parametrize("backend", BACKENDS)
def test_compiled_training(device, backend):
    torch.compiler.reset()
    compiled = torch.compile(ours, fullgraph=True, backend=backend, dynamic=True)
    for batch in (3, 6):
        *inputs, ids = head((batch, 4), 32, 257, torch.bfloat16, device)
        assert_matches(inputs, ids, compiled, temperature=0.7)


def test_exported_with_no_gradient_and_then_trained():
    class Score(torch.nn.Module):
        def forward(self, hidden, weight, ids):
            return ours(hidden, weight, ids)

    *inputs, _, ids = head((4,), 16, 33, torch.float32, "cpu")
    assert_matches(inputs, ids, torch.export.export(Score(), (*inputs, ids)).module())


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_a_graph_replays_both_passes(cuda, dtype):
    *inputs, ids = head((40,), 64, 1000, dtype, cuda)
    graph, outputs = captured(lambda: head_results(ours, inputs, ids))
    inputs[0].neg_()
    graph.replay()
    torch.testing.assert_close(outputs, head_results(ours, inputs, ids), atol=0, rtol=0)


def test_the_path_is_named(device):
    hidden, weight, _, _ = head((2,), 16, 9, torch.float32, device)
    path = rollmark.linear_logp_path(hidden, weight)
    assert path == "cuda-cublaslt" if device == "cuda" else path.startswith("cpu-")


@pytest.mark.parametrize("reduction", ["none", "sum", "Mean"])
def test_verls_linear_cross_entropy(device, reduction):
    hidden, weight, _, ids = head((2, 3), 16, 50, torch.float32, device)
    logp, entropy = exact(hidden.double(), weight.double(), ids, temperature=0.8)
    reduced = {"none": logp.flatten(), "sum": logp.sum(), "Mean": logp.mean()}[reduction]
    for labels in (ids, ids.flatten()):
        got = compat.linear_cross_entropy(hidden, weight, labels, 0.8, reduction, None)
        torch.testing.assert_close(got, (reduced.float(), entropy.flatten().float()))


def test_verls_packed_states_with_flat_temperatures(device):
    hidden, weight, _, ids = head((1, 6), 16, 50, torch.float32, device)
    temperature = ids / 50 + 0.5
    expected = exact(hidden.double(), weight.double(), ids, temperature=temperature)
    got = compat.linear_cross_entropy(hidden, weight, ids[0], temperature[0])
    torch.testing.assert_close(got, tuple(x[0].float() for x in expected))
