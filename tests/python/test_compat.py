"""The drop-ins, against float64 and against the real TRL."""

import inspect
import math

import float64
import pytest
import torch
from float64 import assert_gradient, assert_values, ids_for, peaked

from rollmark import compat


@pytest.fixture
def trl():
    return pytest.importorskip("trl.trainer.utils")


def parameters(function):
    return [(p.name, p.default, p.kind) for p in inspect.signature(function).parameters.values()]


def assert_same_as_trl(trl, name, logits, *arguments, **keywords):
    results = []
    for module in (compat, trl):
        leaf = logits.clone().requires_grad_()
        outputs = getattr(module, name)(leaf, *arguments, **keywords)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        float64.weighted_sum(*outputs).backward()
        results.append((outputs, [output.requires_grad for output in outputs], leaf.grad))
    torch.testing.assert_close(*results, atol=2e-5, rtol=1e-5)


@pytest.mark.parametrize(
    "name", ["selective_log_softmax", "selective_log_softmax_and_entropy", "entropy_from_logits"]
)
def test_trl_signatures(trl, name):
    assert parameters(getattr(compat, name)) == parameters(getattr(trl, name))


@pytest.mark.parametrize("per_row", [(), (1,), (5,), (1030,)], ids=str)
@pytest.mark.parametrize("masked", [False, True])
def test_selective_log_softmax_matches_trl(trl, per_row, masked):
    logits = peaked(2, 6, 301)
    index = ids_for(torch.empty(2, 6, *per_row, 301))
    options = {"temperature": 0.7, "row_mask": (index % 3).float()} if masked else {}
    assert_same_as_trl(trl, "selective_log_softmax", logits, index, **options)


@pytest.mark.parametrize("entropy_requires_grad", [False, True])
def test_log_softmax_and_entropy_match_trl(trl, entropy_requires_grad):
    logits = peaked(2, 6, 301)
    index = ids_for(logits)
    arguments = logits, index, entropy_requires_grad, 0.7, index % 3
    assert_same_as_trl(trl, "selective_log_softmax_and_entropy", *arguments)


def test_entropy_matches_trl(trl):
    assert_same_as_trl(trl, "entropy_from_logits", peaked(2, 6, 301), chunk_size=5)


def test_several_ids_with_banned_tokens_and_padding(device):
    logits = peaked(4, 301, dtype=torch.bfloat16, device=device)
    logits[:, :3], logits[3] = -math.inf, math.nan
    index = torch.tensor([[0, 7, 7], [0, 1, 2], [9, -1, -1], [-1, -1, -1]], device=device)
    expected = logits.double().log_softmax(-1).gather(-1, index.clamp(min=0))
    logp = compat.selective_log_softmax(logits.requires_grad_(), index, row_mask=index >= 0)
    assert_values(logp, expected.where(index >= 0, 0))
    logp.where(logp.isfinite(), 0).sum().backward()
    assert logits.grad.isfinite().all() and logits.grad[3].eq(0).all()
    assert compat.selective_log_softmax(logits, index[:, :0]).shape == (4, 0)
    with pytest.raises(ValueError, match=r"index must have the logits' leading shape \[4\]"):
        compat.selective_log_softmax(logits, index[:2])


@pytest.mark.parametrize("keywords", [{}, {"inplace_backward": True}], ids=str)
def test_verl_logprobs_overwrite_the_logits_only_if_asked(device, keywords):
    leaf = peaked(6, 301, dtype=torch.bfloat16, device=device).requires_grad_()
    logits, labels = leaf.clone(), ids_for(leaf)
    logp = compat.logprobs_from_logits(logits=logits, labels=labels, **keywords)
    float64.weighted_sum(logp).backward()
    assert_values(logp, float64.logp_and_entropy(leaf, labels)[0])
    assert_gradient(leaf.grad, float64.gradient(leaf, labels))
    assert torch.equal(logits, leaf.grad if keywords else leaf)


def test_verl_logprobs_take_packed_labels(device):
    logits = peaked(6, 301, device=device)
    labels = ids_for(logits)
    expected = float64.logp_and_entropy(logits, labels)[0]
    assert_values(compat.logprobs_from_logits(logits, labels[None]), expected)
    assert_values(compat.logprobs_from_logits(logits[None], labels), expected[None])
    with pytest.raises(ValueError, match=r"must have shape \[6\], got \[1, 5\]"):
        compat.logprobs_from_logits(logits, labels[None, 1:])


def test_several_ids_of_a_greedy_rollout():
    logits, index = peaked(4, 301), ids_for(torch.empty(4, 3, 301))
    expected = logits.double().log_softmax(-1).gather(-1, index)
    assert_values(compat.selective_log_softmax(logits, index, temperature=0), expected)


def test_verl_entropy(device):
    logits = peaked(6, 301, dtype=torch.bfloat16, device=device)
    logits[:, 0] = -math.inf
    expected = float64.logp_and_entropy(logits, ids_for(logits))[1]
    assert_values(compat.entropy_from_logits(logits), expected)
    assert_values(compat.entropy_from_logits_with_chunking(logits, chunk_size=2), expected)
