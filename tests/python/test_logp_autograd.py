"""selected_logp among PyTorch's saved tensors, and what it allocates."""

import gc

import float64
import pytest
import torch
from float64 import assert_gradient, assert_same_bits, assert_values, ids_for, peaked
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint

import rollmark


@pytest.fixture
def leaf(device):
    return peaked(6, 257, device=device).div(4).requires_grad_()


def loss_after_exp(leaf, **options):
    """exp saves its output, the logits, for its own backward."""
    return rollmark.selected_logp(leaf.exp(), ids_for(leaf), **options).sum()


def assert_gradient_after_exp(leaf):
    exact = leaf.detach().double().requires_grad_()
    float64.logp_and_entropy(exact.exp(), ids_for(leaf))[0].sum().backward()
    torch.testing.assert_close(leaf.grad.double(), exact.grad, rtol=1e-4, atol=1e-5)


def test_logits_that_another_op_saved(leaf):
    loss_after_exp(leaf).backward()
    assert_gradient_after_exp(leaf)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("inplace", [False, True])
def test_upstream_gradients_with_no_memory(inplace):
    logits = peaked(3, 20).requires_grad_()
    ids = ids_for(logits)

    def score(logits):
        return rollmark.selected_logp(logits * 1, ids, inplace_backward=inplace)

    assert torch.autograd.grad(score(logits).sgn().sum(), logits)[0].eq(0).all()
    rows = torch.autograd.functional.jacobian(score, logits, vectorize=True)
    assert_same_bits(rows.sum(0), torch.autograd.grad(score(logits).sum(), logits)[0])


@pytest.mark.parametrize("changed", ["logits", "ids", "mask", "temperature"])
def test_an_input_changed_before_the_backward_is_caught(leaf, changed):
    ones = torch.ones(6, device=leaf.device)
    inputs = {"logits": leaf * 2, "ids": ids_for(leaf), "mask": ones.bool(), "temperature": ones}
    logits, ids, mask, temperature = inputs.values()
    loss = rollmark.selected_logp(logits, ids, mask=mask, temperature=temperature).sum()
    inputs[changed].zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(("reentrant", "inplace"), [(True, False), (False, False), (False, True)])
def test_activation_checkpointing(leaf, reentrant, inplace):
    def block(leaf):
        return loss_after_exp(leaf, inplace_backward=inplace)

    checkpoint(block, leaf, use_reentrant=reentrant).backward()
    assert_gradient_after_exp(leaf)


def test_autocast(device):
    hidden = peaked(6, 16, device=device)
    weight = peaked(257, 16, device=device, seed=2).div(16).requires_grad_()
    with torch.autocast(device, torch.bfloat16):
        logits = torch.nn.functional.linear(hidden, weight)
        logits.retain_grad()
        logp = rollmark.selected_logp(logits, ids := ids_for(logits))
    float64.weighted_sum(logp).backward()
    assert (logits.dtype, weight.grad.dtype) == (torch.bfloat16, torch.float32)
    assert_values(logp, float64.logp_and_entropy(logits, ids)[0])
    assert_gradient(logits.grad, float64.gradient(logits, ids))


@pytest.mark.parametrize("inplace", [False, True])
def test_double_backward_is_refused(leaf, inplace):
    ids = ids_for(leaf)
    loss = float64.weighted_sum(rollmark.selected_logp(leaf, ids, inplace_backward=inplace))
    (gradient,) = torch.autograd.grad(loss, leaf, create_graph=True)
    assert_gradient(gradient, float64.gradient(leaf, ids))
    with pytest.raises(RuntimeError, match="double backward is not supported"):
        gradient.square().sum().backward()


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_forward_mode_is_refused():
    logits = peaked(2, 8)
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="forward-mode"):
        rollmark.selected_logp(forward_ad.make_dual(logits, logits.cos()), ids_for(logits))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_no_graph_without_gradients(leaf, mode):
    expected = rollmark.selected_logp(leaf, ids_for(leaf))
    with mode():
        logp = rollmark.selected_logp(leaf, ids_for(leaf))
    assert not logp.requires_grad
    assert_same_bits(logp, expected)


def peak_bytes(work):
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_stats()["requested_bytes.all.current"]
    work()
    return torch.cuda.memory_stats()["requested_bytes.all.peak"] - before


def test_nothing_is_allocated_but_the_outputs(cuda):
    rows = 1024
    logits = torch.randn(4, rows // 4 + 1, 4096, device=cuda, requires_grad=True).clone()[:, :-1]
    ids = ids_for(logits)

    def train(**options):
        torch.autograd.grad(rollmark.selected_logp(logits, ids, **options).sum(), logits)

    with torch.no_grad():
        assert peak_bytes(lambda: rollmark.selected_logp(logits, ids)) == 4 * rows
    assert 0 <= peak_bytes(train) - 4 * logits.numel() < 32 * rows
    assert peak_bytes(lambda: train(inplace_backward=True)) < 32 * rows
