"""linear_sample: its draws, its arguments, and the rest of PyTorch."""

import math

import float64
import pytest
import torch
import torch.distributed as dist
from float64 import DTYPES, assert_same_bits, assert_values
from test_op_streams import captured
from test_op_tracing import Recorder

import rollmark

FILTERS = [{}, {"top_k": 50, "top_p": 0.9}, {"top_p": 0.83}, {"min_p": 0.05}, {"temperature": 0}]


def exact_head(device, dtype=torch.bfloat16, rows=(3, 4)):
    """Hidden states, a weight and a bias whose logits are exact in float32."""
    hidden, weight, bias, _ = float64.head(rows, 64, 1301, dtype, device)
    return [(x * steps).round() / steps for x, steps in ((hidden, 8), (weight, 256), (bias, 64))]


def logits_of(hidden, weight, bias=0):
    return (hidden.double() @ weight.double().T + bias).float()


def assert_same_draws(actual, expected):
    assert type(actual) is type(expected)
    for got, right in zip(actual, expected, strict=True):
        if right is None:
            assert got is None
        elif right.is_floating_point():
            assert_values(got, right)
        else:
            assert_same_bits(got, right)


@pytest.mark.parametrize("filters", FILTERS, ids=str)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_draws_as_sample_does_from_the_float32_logits(device, dtype, filters):
    hidden, weight, bias = exact_head(device, dtype)
    settings = {"seed": 3, "offset": 1, "scale": 0.9, "softcap": 30.0, "vocab_size": 1290} | filters
    for lists in ({}, {"max_support": 24}, {"top_n": 3}, {"max_support": 64, "top_n": 8}):
        assert_same_draws(
            rollmark.linear_sample(hidden, weight, bias=bias, **settings, **lists),
            rollmark.sample(logits_of(hidden, weight, bias), **settings, **lists),
        )


def test_settings_per_row_in_several_turns(device):
    hidden, weight, _ = exact_head(device, rows=(3, 101))
    hidden = hidden[:, :-1]
    place = torch.arange(300, device=device).view(3, 100)
    settings = {"temperature": place % 3 / 2, "top_k": place % 7, "top_p": 1 - place % 5 / 11}
    settings |= {"min_p": place % 2 / 9, "seed": place, "offset": place % 11, "max_support": 8}
    with pytest.raises(ValueError, match=r"linear_sample.*at least \d+") as refusal:
        rollmark.linear_sample(hidden, weight, workspace_bytes=1)
    least = int(str(refusal.value).split("at least ")[1].split()[0])
    assert_same_draws(
        rollmark.linear_sample(hidden, weight, workspace_bytes=least + 200_000, **settings),
        rollmark.sample(logits_of(hidden, weight), **settings),
    )


def test_draws_afresh_unless_seeded_alike(device):
    hidden, weight, _ = exact_head(device, rows=(32,))

    def tokens(states=hidden, **seeding):
        return rollmark.linear_sample(states, weight * 0, **seeding).token.tolist()

    torch.manual_seed(0)
    first = tokens()
    assert tokens() != first
    torch.manual_seed(0)
    assert tokens() == first
    assert tokens(seed=7) == tokens(seed=7) != tokens(hidden + 1, seed=7)


@pytest.mark.parametrize("rows", [(), (0,), (2, 0), (2, 3)], ids=str)
def test_outputs_have_the_rows_shape_and_no_gradient(device, rows):
    hidden, weight, _ = (x.requires_grad_() for x in exact_head(device, rows=rows))
    drawn = rollmark.linear_sample(hidden, weight, max_support=5, top_n=2)
    shapes = [rows, rows, rows, (*rows, 5), rows, (*rows, 2), (*rows, 2)]
    assert [output.shape for output in drawn] == shapes
    assert not any(output.requires_grad for output in drawn)


def test_a_row_that_cannot_be_sampled_spoils_no_other(device):
    hidden, weight, _ = exact_head(device, rows=(3,))
    hidden[1, 5] = math.nan
    drawn = rollmark.linear_sample(hidden, weight, top_k=50)
    assert (drawn.token < 0).tolist() == drawn.logp.isnan().tolist() == [False, True, False]


def test_autocast_casts_both_operands(device):
    hidden, weight, bias, _ = float64.head((16,), 64, 300, torch.float32, device)
    with torch.autocast(device, torch.bfloat16):
        drawn = rollmark.linear_sample(hidden, weight, bias=bias, seed=1)
    cast = rollmark.linear_sample(hidden.bfloat16(), weight.bfloat16(), bias=bias, seed=1)
    torch.testing.assert_close(drawn, cast, rtol=0, atol=0)


@pytest.mark.parametrize("wider", [0, 1], ids=["hidden", "weight"])
def test_mixed_types_give_the_wider_product(device, wider):
    *head, _, _ = float64.head((16,), 64, 300, torch.float32, device)
    head[1 - wider] = head[1 - wider].bfloat16()
    drawn = rollmark.linear_sample(*head, top_k=9, seed=1, offset=0)
    assert_same_draws(drawn, rollmark.sample(logits_of(*head), top_k=9, seed=1, offset=0))


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        ({"hidden": [1.0]}, TypeError, "hidden must be a torch.Tensor"),
        ({"weight": torch.zeros(9, 7)}, ValueError, "linear_sample: weight must have 8 columns"),
        ({"bias": torch.zeros(3)}, ValueError, "linear_sample: bias must"),
        ({"top_p": 1.5}, ValueError, "linear_sample: top_p must"),
        ({"seed": torch.arange(3)}, ValueError, "linear_sample: seed must"),
        ({"max_support": 1025}, ValueError, "linear_sample: max_support must be from 0 to 1024"),
        ({"top_n": 1 << 40}, ValueError, "linear_sample: top_n must be from 0 to 64"),
        ({"workspace_bytes": 0}, ValueError, "workspace_bytes must be above 0"),
    ],
)
def test_a_bad_argument_is_refused_by_name(changes, error, words):
    with pytest.raises(error, match=words):
        rollmark.linear_sample(
            **{"hidden": torch.zeros(2, 8), "weight": torch.zeros(9, 8)} | changes
        )


def test_a_freed_weight_is_refused():
    weight = torch.zeros(100, 8)[50:]
    weight.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="weight must have a storage"):
        rollmark.linear_sample(torch.zeros(2, 8), weight)


@pytest.mark.slow
def test_a_dtensor_head_is_gathered_and_sharded_rows_are_refused():
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor

    hidden, weight, bias = exact_head("cpu")
    expected = rollmark.linear_sample(hidden, weight, bias=bias, seed=1)
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        mesh = dist.init_device_mesh("cpu", (1,))
        weight, bias, rows = (
            distribute_tensor(x, mesh, [Shard(0)]) for x in (weight, bias, hidden)
        )
        weight.requires_grad_()
        for states in (hidden, distribute_tensor(hidden, mesh, [Replicate()])):
            drawn = rollmark.linear_sample(states, weight, bias=bias, seed=1)
            torch.testing.assert_close(drawn, expected, rtol=0, atol=0)
        with pytest.raises(ValueError, match="hidden must be replicated"):
            rollmark.linear_sample(rows, weight)
        with pytest.raises(ValueError, match="logits must be replicated"):
            rollmark.sample(rows)
    finally:
        dist.destroy_process_group()


def test_opcheck(device):
    hidden, weight, bias = exact_head(device)
    with Recorder() as recorder:
        rollmark.linear_sample(hidden, weight, seed=1)
        rollmark.linear_sample(hidden, weight, bias=bias, top_k=5, seed=1, max_support=6)
    assert len(recorder.calls) == 2
    recorder.opcheck()


def test_a_compiled_decode_loop(device):
    def step(hidden, offset):
        plain = rollmark.linear_sample(hidden, weight, top_k=50, seed=1, offset=offset)
        return plain, rollmark.linear_sample(hidden, weight, top_p=0.9, seed=1, max_support=16)

    torch.compiler.reset()
    compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
    hidden, weight, _ = exact_head(device, rows=(8,))
    weight = torch.nn.Parameter(weight)
    for offset in (2, 3, 4):
        arguments = hidden[offset:], offset
        torch.testing.assert_close(compiled(*arguments), step(*arguments), rtol=0, atol=0)


def test_a_graph_replays_on_changed_inputs(cuda):
    source, weight, _ = exact_head(cuda)
    hidden, offset = torch.zeros_like(source), torch.zeros((), dtype=torch.int64, device=cuda)

    def step():
        return rollmark.linear_sample(hidden, weight, top_p=0.9, seed=1, offset=offset, top_n=2)

    graph, (seeded, fresh) = captured(lambda: (step(), rollmark.linear_sample(hidden, weight)))
    graph.replay()
    first = fresh.token.clone()
    graph.replay()
    assert not torch.equal(fresh.token, first)
    hidden.copy_(source)
    offset += 1
    graph.replay()
    torch.testing.assert_close(seeded, step(), rtol=0, atol=0)


def test_a_replay_forgets_the_last_ones_largest_logits(cuda):
    """With many rows and a small top-k, the maxima so far decide which logits are stored."""
    source, weight, _, _ = float64.head((130,), 64, 70001, torch.bfloat16, cuda)
    hidden = source * 8

    def step():
        return rollmark.linear_sample(hidden, weight, top_k=50, seed=1, offset=0, max_support=64)

    graph, drawn = captured(step)
    graph.replay()
    hidden.copy_(-source)
    graph.replay()
    torch.testing.assert_close(drawn, step(), rtol=0, atol=0)


def test_no_call_waits_for_the_device(cuda):
    hidden, weight, bias = exact_head(cuda)

    def calls():
        rollmark.linear_sample(hidden, weight, bias=bias, top_p=0.9, max_support=64, seed=1)
        rollmark.linear_sample(hidden.float(), weight.float())

    calls()
    torch.cuda._sleep(1_000_000_000)
    awake = torch.cuda.current_stream().record_event()
    calls()
    assert not awake.query()
    torch.cuda.synchronize()
