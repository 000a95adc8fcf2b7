"""The ops on CUDA streams and in CUDA graphs."""

import subprocess
import sys

import pytest
import torch
from float64 import assert_same_bits, ids_for, peaked

import rollmark


def every_op(logits, ids):
    leaf = logits.detach().requires_grad_()
    logp, entropy = rollmark.selected_logp(leaf, ids, return_entropy=True)
    (gradient,) = torch.autograd.grad((logp + entropy).sum(), leaf)
    drawn = rollmark.sample(logits, top_k=50, top_p=0.9, seed=ids)
    stepped = rollmark.sample(logits, seed=ids, offset=ids).token
    ranked = rollmark.sample(logits, top_p=0.9, seed=ids, max_support=64, top_n=8)
    scored = rollmark.selected_logp(logits, ids)
    return scored, entropy.detach(), gradient, *drawn, stepped, *ranked


def captured(work):
    """A graph of `work`, warmed up on a side stream as PyTorch asks, and its outputs."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = work()
    return graph, outputs


def test_a_side_stream(cuda):
    source = peaked(8, 50257, dtype=torch.bfloat16, device=cuda)
    ids = ids_for(source)
    expected = every_op(source, ids)
    logits = torch.zeros_like(source)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        every_op(logits, ids)  # Fills this stream's memory pool: a fresh allocation may wait.
        torch.cuda._sleep(200_000_000)  # An op on any other stream would read the zeros.
        outputs = every_op(logits.copy_(source), ids)
    torch.cuda.synchronize()
    for output, value in zip(outputs, expected, strict=True):
        assert_same_bits(output, value)


def test_no_call_waits_for_the_device(cuda):
    logits = peaked(8, 50257, dtype=torch.bfloat16, device=cuda)
    ids = ids_for(logits)
    every_op(logits, ids)
    rollmark.sample(logits)
    torch.cuda._sleep(1_000_000_000)
    awake = torch.cuda.current_stream().record_event()
    every_op(logits, ids)
    rollmark.sample(logits)
    assert not awake.query()
    torch.cuda.synchronize()


def test_a_graph_replays_on_changed_inputs(cuda):
    logits = torch.zeros(8, 50257, dtype=torch.bfloat16, device=cuda)
    ids = ids_for(logits)
    graph, outputs = captured(lambda: every_op(logits, ids))
    logits.copy_(peaked(8, 50257))
    ids.copy_(ids_for(logits, seed=2))
    graph.replay()
    for output, expected in zip(outputs, every_op(logits, ids), strict=True):
        assert_same_bits(output, expected)


def test_a_graph_with_no_seed_draws_afresh(cuda):
    flat = torch.zeros(8, 4096, device=cuda)
    graph, drawn = captured(lambda: rollmark.sample(flat))

    def replays():
        torch.manual_seed(0)
        tokens = []
        for _ in range(100):
            graph.replay()
            tokens.append(tuple(drawn.token.tolist()))
        return tokens

    first = replays()
    assert len(set(first)) == 100
    assert replays() == first


def test_a_device_that_is_not_the_current_one(cuda):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    logits = peaked(8, 1001, device=cuda)
    ids = ids_for(logits)
    outputs = every_op(logits.to("cuda:1"), ids.to("cuda:1"))
    assert torch.cuda.current_device() == 0
    for output, expected in zip(outputs, every_op(logits, ids), strict=True):
        assert output.device.index == 1
        torch.testing.assert_close(output.to(cuda), expected)


def test_a_gpu_that_is_not_used_gets_no_context(cuda):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    # A new thread is on device 0. Its call allocates nothing, or PyTorch would move it first.
    script = """
from concurrent.futures import ThreadPoolExecutor
import torch
from rollmark import _C, _arguments, _outputs
logits, ids = torch.zeros(2, 4, device="cuda:1"), torch.zeros(2, device="cuda:1").long()
options = _arguments.logp_options(None, 1.0, 1.0, None, -100, None, None, 0, False)
outputs, saved = _outputs.allocate_outputs(logits, ids, [], options, False)
ThreadPoolExecutor().submit(_C.score, logits, ids, outputs, saved, options, None, 1).result()
assert outputs.logp.exp().allclose(torch.tensor(0.25, device="cuda:1"))
assert not torch._C._cuda_hasPrimaryContext(0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
