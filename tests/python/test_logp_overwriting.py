"""The backward pass overwrites the logits only if it is asked to, and nothing else needs them."""

import functools

import float64
import pytest
import torch
from float64 import assert_same_bits, ids_for, peaked
from torch.utils.checkpoint import checkpoint

import rollmark
from rollmark import compat

IN_PLACE = functools.partial(compat.logprobs_from_logits, inplace_backward=True)


def plain(logits, ids):
    return logits.log_softmax(-1).gather(-1, ids[..., None])[..., 0]


def z_loss(logits):
    return logits.logsumexp(-1).square().sum()


def entropy(logits):
    return compat.entropy_from_logits(logits).sum()


# Each of these runs a backward pass into `leaf`, with another user of the logits.


def saved_as_an_output(score, leaf, ids):
    score(leaf.exp(), ids).sum().backward()


def saved_as_an_input(score, leaf, ids):
    logits = leaf * 2
    (z_loss(logits) + score(logits, ids).sum()).backward()


def saved_as_the_base_of_a_view(score, leaf, ids):
    logits = leaf * 2
    (z_loss(logits) + score(logits[:-1], ids[1:]).sum()).backward()


def saved_by_a_compiled_model(score, leaf, ids):
    @torch.compile(backend="aot_eager", fullgraph=True)
    def model(leaf):
        logits = leaf * 2
        return logits, z_loss(logits)

    logits, penalty = model(leaf)
    (penalty + score(logits, ids).sum()).backward()


def saved_for_a_later_backward(score, leaf, ids):
    logits = leaf.clone()
    later = z_loss(logits)
    score(logits, ids).sum().backward()
    later.backward()


def scored_again(score, leaf, ids):
    logits = leaf * 2
    score(logits, ids).sum().backward(retain_graph=True)
    score(logits, ids.flip(0)).sum().backward()


def differentiated_twice(score, leaf, ids):
    loss = score(leaf * 2, ids).sum()
    loss.backward(retain_graph=True)
    loss.backward()


def scored_in_halves(score, leaf, ids):
    logits = leaf * 2
    (score(logits[:3], ids[:3]).sum() + score(logits[3:], ids[3:]).sum()).backward()


def scored_as_a_leaf(score, leaf, ids):
    score(leaf, ids).sum().backward()
    score(leaf[:3], ids[:3]).sum().backward()
    score(leaf, ids).sum().backward()


def checkpointed(score, leaf, ids):
    logits = leaf * 2
    (checkpoint(entropy, logits, use_reentrant=False) + score(logits, ids).sum()).backward()


def offloaded(score, leaf, ids):
    logits = leaf * 2
    with torch.autograd.graph.save_on_cpu():
        bonus = entropy(logits)
    (bonus + score(logits, ids).sum()).backward()


def assert_right(program, score, device):
    gradients = []
    for each in (score, plain):
        torch.compiler.reset()
        leaf = torch.nn.Parameter(peaked(6, 257, device=device) / 4)
        program(each, leaf, ids_for(leaf))
        gradients.append(leaf.grad)
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("score", [compat.logprobs_from_logits, IN_PLACE], ids=["default", "asked"])
@pytest.mark.parametrize(
    "program",
    [
        saved_as_an_output,
        saved_as_an_input,
        saved_as_the_base_of_a_view,
        saved_by_a_compiled_model,
        saved_for_a_later_backward,
        scored_again,
        differentiated_twice,
        scored_in_halves,
        scored_as_a_leaf,
        checkpointed,
    ],
)
def test_logits_that_are_still_needed_give_the_right_gradient(device, program, score):
    assert_right(program, score, device)


def test_logits_that_a_hook_holds_are_safe_by_default(device):
    assert_right(offloaded, compat.logprobs_from_logits, device)


@pytest.mark.parametrize(
    "prepare",
    [
        pytest.param(lambda logits: logits, id="whole"),
        pytest.param(lambda logits: logits[:, :-1], id="shifted"),
        pytest.param(lambda logits: logits.view(-1, 257)[1:], id="flattened"),
        pytest.param(lambda logits: logits.squeeze(0).div_(0.7), id="as-in-verl"),
    ],
)
def test_a_heads_logits_are_overwritten(device, prepare):
    hidden, weight, _, _ = float64.head((1, 6), 16, 257, torch.float32, device)
    gradients = []
    for inplace in (False, True):
        output = torch.nn.functional.linear(hidden, weight.requires_grad_())
        logits = prepare(output)
        logp = rollmark.selected_logp(logits, ids_for(logits), inplace_backward=inplace)
        # An op that comes later has run its backward, and let go of the logits, by then.
        loss = logp.sum() + 0 * z_loss(logits)
        seen = []
        logp.grad_fn.register_hook(lambda inputs, _, seen=seen: seen.append(inputs[0].data_ptr()))
        gradients += torch.autograd.grad(loss, weight)
        assert (seen == [logits.data_ptr()]) == inplace
    assert_same_bits(*gradients)
