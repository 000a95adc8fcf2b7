"""A vocabulary split among real processes. One test starts this same file under torchrun."""

import datetime
import functools
import itertools
import math
import os
import subprocess
import sys
from unittest import mock

import dtensors
import float64
import pytest
import scoring
import torch
import torch.distributed as dist
from float64 import assert_gradient, assert_same_bits, assert_values, ids_for, peaked
from torch.distributed.device_mesh import init_device_mesh

import rollmark


@pytest.mark.slow
def test_under_torchrun():
    # Importing takes longer than the checks, so the launcher does it once and then forks.
    launcher = "import test_sharded, torch.distributed.run as torchrun; torchrun.main()"
    forking = ["--nproc-per-node=4", "--start-method=fork", "--run-path"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    settings = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    printed = subprocess.check_output(
        [sys.executable, "-c", launcher, *forking, *loopback, __file__],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **settings},
        text=True,
        timeout=600,
    )
    assert printed.count("every check passed") == 4


def test_a_group_of_one(device, monkeypatch):
    """All that one GPU can show of the path through NCCL."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "lo")
    backend = "nccl" if device == "cuda" else "gloo"
    dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
    try:
        logits = peaked(2, 4, 1001, dtype=torch.bfloat16, device=device)
        ids = ids_for(logits)
        check(logits, ids, [0, 1001], dist.group.WORLD, mask=ids % 4 != 1, temperature=0.7)
        greedy = {"temperature": (ids % 2).float(), "scale": 0.4, "softcap": 3.0}
        check(logits, ids, [0, 1001], dist.group.WORLD, **greedy)
        for gap in ({"vocab_start": 1}, {"vocab_size": 1002}):
            logp = rollmark.selected_logp(logits, ids.clamp(min=1), group=dist.group.WORLD, **gap)
            assert logp.isnan().all()
        check_random_calls([0, 301], dist.group.WORLD, device)
        mesh = init_device_mesh(device, (1,))
        dtensors.check_sharded_vocabulary(mesh, 301)
        dtensors.check_fsdp(mesh)
    finally:
        dist.destroy_process_group()


def check(logits, ids, edges, group, op=rollmark.selected_logp, inplace=False, **options):
    start, end = edges[group.rank() :][:2]
    shard = logits[..., start:end].clone().requires_grad_()
    sharding = {"group": group, "vocab_start": start, "inplace_backward": inplace}
    with torch.no_grad():
        alone = rollmark.selected_logp(shard, ids, **sharding, **options)
    with mock.patch.object(dist, "all_gather", wraps=dist.all_gather) as collective:
        outputs = op(shard, ids, return_entropy=True, **sharding, **options)
        float64.weighted_sum(*outputs).backward()
    sent = [call.args[1].numel() for call in collective.call_args_list]
    assert sent == ([4 * (ids.numel() + 1)] if ids.numel() else [])
    assert_same_bits(alone, outputs[0])
    expected = float64.logp_and_entropy(logits, ids, **options)
    for output, exact in zip(outputs, expected, strict=True):
        assert_values(output, exact)
    assert_gradient(shard.grad, float64.gradient(logits, ids, True, **options)[..., start:end])


def check_random_calls(edges, group, device="cpu"):
    """Statistics, several ids and supports, from logits and from hidden states."""
    start, end = edges[group.rank() :][:2]
    sharded = functools.partial(scoring.call, group=group, vocab_start=start)

    def own(tensors):
        if len(tensors) == 1:
            return [tensors[0][..., start:end]]
        return [tensors[0], *(x[start:end] for x in tensors[1:])]

    for seed, op in itertools.product(range(12), ("score", "linear_score")):
        inputs = scoring.operands(op, (2, 4), edges[-1], device)
        ids, options = scoring.random_call(seed, (2, 4), edges[-1], device)
        scores, gradients = scoring.results(sharded, own(inputs), ids, **options)
        expected, right = scoring.results(
            scoring.exact, [x.double() for x in inputs], ids, **options
        )
        scoring.assert_scores(scores, expected, of_head=op != "score")
        torch.testing.assert_close(
            [x.double() for x in gradients], own(right), atol=1e-4, rtol=1e-4
        )
        torch.testing.assert_close(sharded(own(inputs), ids, **options), scores, atol=0, rtol=0)
    flat = torch.zeros(end - start, device=device)
    assert sharded([flat], flat.new_zeros((), dtype=torch.int64), also=["top_token"]).top_token == 0


def check_bad_rows(logits, group):
    ids = ids_for(logits, below=500)
    logits, temperature = logits.clone(), torch.ones_like(logits[..., 0])
    logits[0, 0, 1001:] = -math.inf
    logits[0, 0, -1], ids[0, 1], temperature[0, 2] = math.nan, 2002, -1
    start = 1001 * group.rank()
    shard = logits[..., start : start + 1001]
    options = {"group": group, "temperature": temperature, "return_entropy": True}
    for output in rollmark.selected_logp(shard, ids, vocab_start=start, **options):
        assert output[0, :3].isnan().all() and output[1].isfinite().all()
    assert rollmark.selected_logp(shard, ids, group=group).isnan().all(), "vocab_start forgotten"


def check_shards_that_do_not_fit(group):
    """Each id lies in exactly one shard, so only the sum over the vocabulary is wrong."""
    hidden, weight, _, ids = float64.head((4,), 8, 1001, torch.float32, "cpu", below=400)
    ids += 5
    for starts, widths, vocab_size in [
        ([0, 500], [501, 500], None),  # Each starts at its rank times its own width.
        ([0, 501], [500, 501], None),
        ([1, 501], [500, 500], None),
        ([0, 500], [500, 500], 1001),
    ]:
        rows = weight[: widths[group.rank()]].requires_grad_()
        options = {"group": group, "vocab_start": starts[group.rank()], "vocab_size": vocab_size}
        for logp in (
            rollmark.selected_logp(hidden @ rows.T, ids, **options),
            rollmark.linear_logp(hidden, rows, ids, **options),
        ):
            assert logp.isnan().all()
            assert torch.autograd.grad(logp.sum(), rows)[0].isnan().all()
        for support in (None, ids[:, None]):
            *floats, top_token = rollmark.linear_score(
                hidden, rows, ids[:, None], support=support, also=scoring.STATISTICS, **options
            )
            assert all(x.isnan().all() for x in floats) and top_token.eq(-1).all()
        assert rollmark.linear_logp(hidden, rows, ids, support=support, **options).isnan().all()
    uneven = weight[: 501 - group.rank()]
    outputs = rollmark.compat.linear_cross_entropy(hidden, uneven, ids, dist_process_group=group)
    assert all(output.isnan().all() for output in outputs)


def check_linear(dtype, edges, group, rows=(2, 4)):
    hidden, weight, bias, ids = float64.head(rows, 24, edges[-1], dtype, "cpu")
    start, end = edges[group.rank() :][:2]

    def exact(hidden, weight, ids, bias=None):
        return float64.logp_and_entropy(torch.nn.functional.linear(hidden, weight, bias), ids)

    def ours(hidden, weight, ids, bias):
        sharding = {"group": group, "vocab_start": start, "return_entropy": True}
        return rollmark.linear_logp(hidden, weight, ids, bias=bias, **sharding)

    whole = [x.double() for x in (hidden, weight, bias)]
    shard = [hidden, weight[start:end], bias[start:end]]
    expected, (by_hidden, *by_column) = float64.head_results(exact, whole, ids)
    with mock.patch.object(dist, "all_reduce", wraps=dist.all_reduce) as collective:
        outputs, gradients = float64.head_results(ours, shard, ids)
    assert collective.call_args.args[0].dtype == torch.float32
    torch.testing.assert_close([x.double() for x in outputs], list(expected), atol=1e-3, rtol=0)
    float64.assert_head_gradients(gradients, [by_hidden, *(x[start:end] for x in by_column)], dtype)

    if (end - start) * group.size() == edges[-1]:  # verl leaves the sum to its caller.
        verl = functools.partial(rollmark.compat.linear_cross_entropy, dist_process_group=group)
        _, (part, _) = float64.head_results(verl, shard[:2], ids)
        dist.all_reduce(part, group=group)
        float64.assert_head_gradients(
            [part], float64.head_results(exact, whole[:2], ids)[1][:1], dtype
        )


def main():
    dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=300))
    world, pair = dist.group.WORLD, dist.new_group([0, 1])
    logits = peaked(2, 4, 2002)
    ids = ids_for(logits, below=1400)
    ids[0] = torch.tensor([0, 1000, 1001, -100])

    if dist.get_rank() < 2:
        check(logits, ids, [0, 1001, 2002], pair)
        check_bad_rows(logits, pair)
        check_shards_that_do_not_fit(pair)
        check_linear(torch.float32, [0, 1001, 2002], pair)
        compiled = torch.compile(rollmark.selected_logp, fullgraph=True, backend="aot_eager")
        check(logits, ids, [0, 7, 2002], pair, op=compiled)
    check_linear(torch.bfloat16, [0, 900, 900, 901, 2002], world)
    check_linear(torch.float32, [0, 7, 700, 1500, 2002], world, rows=(3,))
    uneven = [0, 7, 700, 1500, 2002]
    check(logits.bfloat16(), ids, uneven, world, inplace=True, temperature=0.7)
    check(logits, ids, [0, 900, 900, 901, 2002], world)
    check(logits[0, 0], ids[0, 0], uneven, world)
    check(logits[:0], ids[:0], uneven, world)
    options = {"temperature": ids.abs() / 1000 + 0.5, "mask": ids % 4 != 1, "softcap": 5.0}
    options["temperature"][1, 0] = 0
    check(logits, ids, uneven, world, vocab_size=1400, scale=0.4, **options)
    banned = logits.index_fill(-1, torch.arange(1500, 2002), -math.inf)
    check(banned, ids, uneven, world)
    check_random_calls([0, 100, 100, 260, 301], world)
    dtensors.check_all()
    dist.barrier()
    dist.destroy_process_group()
    print("every check passed", flush=True)


if __name__ == "__main__":
    main()
