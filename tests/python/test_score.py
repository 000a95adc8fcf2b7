"""What score and linear_score add to their short forms: statistics, several ids and supports."""

import functools
import itertools
import math

import pytest
import torch
from float64 import DTYPES, assert_head_gradients, assert_same_bits, head, ids_for
from scoring import DIFFERENTIABLE, STATISTICS, call, check, exact, operands, random_call, results
from test_op_streams import captured
from test_op_tracing import BACKENDS, Recorder

import rollmark


@pytest.fixture(params=["score", "linear_score"])
def make(request, device):
    """Makes the inputs of each op in turn."""
    return lambda rows, vocab, dtype=torch.float32: operands(
        request.param, rows, vocab, device, dtype
    )


def everything(inputs, vocab):
    """Several ids, most of them in a support, and every statistic."""
    rows, device = inputs[0].shape[:-1], inputs[0].device
    support = ids_for(torch.empty(*rows, 6, vocab, device=device))
    ids = torch.cat([support[..., :2], (support[..., :1] + 1) % vocab], -1)
    return ids, {"support": support, "also": STATISTICS}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_random_calls_match_float64(make, device, dtype):
    shapes = itertools.cycle([((3, 5), 301), ((17,), 33), ((9,), 1003)])
    for seed, (rows, vocab) in zip(range(30), shapes, strict=False):
        ids, options = random_call(seed, rows, vocab, device)
        inputs = make(rows, vocab, dtype)
        scores, _ = check(inputs, ids, **options)
        torch.testing.assert_close(call(inputs, ids, **options), scores, atol=0, rtol=0)


@pytest.mark.parametrize("supported", [False, True])
@pytest.mark.parametrize("field", DIFFERENTIABLE)
def test_a_gradient_from_one_field_alone(make, field, supported):
    inputs = make((5,), 301)
    ids, options = everything(inputs, 301)
    if not supported:
        del options["support"]
    scores, _ = check(inputs, ids, trained=[field], **options)
    assert [x.requires_grad for x in scores] == [True] * 3 + [False] * 3


def test_statistics_leave_the_bits_of_the_short_form(make):
    inputs = make((7,), 1003, torch.bfloat16)[:2]
    ids = ids_for(torch.empty(7, 1003, device=inputs[0].device))
    short = rollmark.selected_logp if len(inputs) == 1 else rollmark.linear_logp
    scores = call(inputs, ids, also=STATISTICS)
    assert_same_bits(scores.logp, short(*inputs, ids))
    assert_same_bits(scores.entropy, short(*inputs, ids, return_entropy=True)[1])
    support = ids[:, None] % 900 + torch.arange(-2, 3, device=ids.device).abs()
    sparse = short(*inputs, support[:, 0], support=support)
    assert_same_bits(call(inputs, support[:, 0], support=support, also=STATISTICS).logp, sparse)


def test_odd_supports(make, device):
    supports = [[4, -1, 9, 2], [4, 9, 4, 9], [-1, 4, -1, -1], [-1, -1, -1, -1], [1, 2, 3, 5]]
    support, ids = torch.tensor(supports, device=device), torch.full((5,), 4, device=device)
    scores, gradients = check(make((5,), 33), ids, support=support)
    assert scores.logp[2:].tolist() == [0, -math.inf, -math.inf]
    assert gradients[0][2:].eq(0).all()


def test_a_support_far_below_the_largest_logit(make, device):
    inputs = make((4,), 33)
    inputs[-1][..., 0] += 120
    support = torch.arange(1, 13, device=device).view(4, 3)
    check(inputs, support[:, 1], support=support, also=["logsumexp", "top_token"])


def test_a_token_at_minus_200_among_ordinary_rows(make, device):
    inputs = make((70,), 600, torch.bfloat16)
    inputs[-1][..., 0] -= 200
    ids = torch.arange(70, device=device)
    for each in (ids, torch.stack([ids, ids.flip(0)], -1)):
        assert check(inputs, each)[0].logp.min() < -190


def test_a_small_upstream_gradient_on_the_likeliest_of_several_ids(device):
    hidden, weight, _, _ = head((1,), 64, 3000, torch.bfloat16, device)
    ranked = (hidden.double() @ weight.double().T).argsort(descending=True)
    ids = ranked[:, 1000:2000:250]  # The first is the likeliest, and still has a tiny p.
    upstream = torch.tensor([[0.001, 1, 1, 1]], device=device)
    rows = []
    for op, leaf in ((call, weight.clone()), (exact, weight.double())):
        logp = op([hidden.to(leaf.dtype), leaf.requires_grad_()], ids).logp
        rows.append(torch.autograd.grad(logp, leaf, upstream.to(logp.dtype))[0][ids[0, 0]])
    got, right = rows
    assert (got - right).norm() <= 1e-2 * right.norm()


def test_the_longest_lists(make, device):
    support = torch.arange(2048, device=device).view(2, 1024) % 1500
    check(make((2,), 1500), support.flip(1), support=support)
    check(make((2,), 1500), support)


@pytest.mark.parametrize("rows", [(), (0,), (2, 0)], ids=str)
def test_one_row_and_none(make, rows):
    inputs = make(rows, 33)
    ids, options = everything(inputs, 33)
    check(inputs, ids, **options)
    check(inputs, ids)


def test_a_bad_id_spoils_itself_and_a_bad_support_its_row(make, device):
    inputs = make((2,), 33)
    ids = torch.tensor([[1, 33], [1, 2]], device=device)
    assert call(inputs, ids).logp.isnan().tolist() == [[False, True], [False, False]]
    assert call(inputs, ids[:, 0], support=ids).logp.isnan().tolist() == [True, False]
    assert call(inputs, -ids.clamp(max=1), ignore_index=-1).logp.eq(0).all()


def test_several_ids_may_overwrite_the_logits(device):
    def overwriting(inputs, ids, **options):
        logits.append(inputs[0].clone())
        return rollmark.score(logits[0], ids, inplace_backward=True, **options)

    logits, inputs = [], operands("score", (5,), 301, device)
    ids, options = everything(inputs, 301)
    _, (gradient,) = check(inputs, ids, overwriting, **options)
    assert_same_bits(logits[0], gradient)


def test_a_support_reads_only_its_rows_of_the_weight(device):
    inputs = operands("linear_score", (5,), 301, device, torch.bfloat16)
    support = torch.arange(20, device=device).view(5, 4)
    clean = results(call, inputs, support[:, 1], support=support)
    inputs[1][20:] = math.nan
    # A dense backward would spread the NaN that the entropy has met.
    for also in ((), STATISTICS):
        scores, gradients = results(
            call, inputs, support[:, 1], ["logp"], support=support, also=also
        )
        torch.testing.assert_close(
            (scores.logp, gradients), (clean[0].logp, clean[1]), atol=0, rtol=0
        )


def test_one_id_in_every_support_gives_the_same_bits_on_every_run(device):
    inputs = operands("linear_score", (700,), 301, device, torch.bfloat16)
    support = ids_for(torch.empty(700, 4, 301, device=device))
    support[:, 2] = 7
    _, first = check(inputs, support[:, 0], support=support)
    for _ in range(3):
        again = results(call, inputs, support[:, 0], support=support)[1]
        torch.testing.assert_close(again, first, atol=0, rtol=0)


@pytest.mark.parametrize("dtypes", list(itertools.permutations(DTYPES, 2)), ids=str)
def test_operands_of_two_types_multiply_in_float32(device, dtypes):
    hidden, weight, _, ids = head((9,), 64, 301, torch.float32, device)
    inputs = [hidden.to(dtypes[0]), weight.to(dtypes[1])]
    check(inputs, ids, also=["entropy"])
    several, options = everything(inputs, 301)
    check(inputs, several, **options)


@pytest.mark.parametrize("trained", [["logp"], ["logp", "logsumexp"], DIFFERENTIABLE], ids=str)
def test_a_frozen_head_multiplies_early_whatever_is_asked_for(device, trained):
    hidden, weight, _, ids = head((70,), 128, 3000, torch.bfloat16, device)

    def frozen(op, inputs, ids, **options):
        return op([inputs[0], weight.to(inputs[0].dtype)], ids, **options)

    with Recorder() as recorder:
        _, got = results(functools.partial(frozen, call), [hidden], ids, trained, also=STATISTICS)
    _, right = results(
        functools.partial(frozen, exact), [hidden.double()], ids, trained, also=STATISTICS
    )
    assert_head_gradients(got, right, torch.bfloat16)
    backward = torch.ops.rollmark.linear_logp_backward.default
    names = [argument.name for argument in backward._schema.arguments]
    early = recorder.calls[backward][names.index("sums")] is not None
    on_hopper = rollmark.linear_logp_path(hidden, weight) == "cuda-wgmma"
    assert early == (on_hopper and "entropy" not in trained)


def test_opcheck(make):
    inputs = make((2, 3), 33, torch.bfloat16)
    ids, options = everything(inputs, 33)
    with Recorder() as recorder:
        results(call, inputs, ids, **options)
    assert len(recorder.calls) == 2
    recorder.opcheck()


@pytest.mark.parametrize("backend", BACKENDS)
def test_compiled(make, backend):
    torch.compiler.reset()
    compiled = torch.compile(call, fullgraph=True, backend=backend, dynamic=True)
    for tokens in (5, 9):
        inputs = make((tokens,), 257, torch.bfloat16)
        ids, options = everything(inputs, 257)
        with torch.compiler.set_stance("default" if tokens == 5 else "fail_on_recompile"):
            check(inputs, ids, compiled, support=options["support"], also=("entropy", "top_token"))


def test_exported_with_no_gradient_and_then_trained(make):
    class Score(torch.nn.Module):
        def forward(self, inputs, ids, support):
            return tuple(call(inputs, ids, support=support, also=["entropy"])[:2])

    def exported(inputs, ids, support, also):
        return rollmark.Scores(*program(inputs, ids, support))

    inputs = make((4,), 33)
    ids, options = everything(inputs, 33)
    program = torch.export.export(Score(), (inputs, ids, options["support"])).module()
    check(inputs, ids, exported, support=options["support"], also=["entropy"])


@pytest.mark.parametrize("op", ["score", "linear_score"])
@pytest.mark.parametrize("supported", [False, True])
def test_a_graph_replays_both_passes(cuda, op, supported):
    """A call that waited for the device could not be captured."""
    inputs = operands(op, (70,), 1000, cuda, torch.bfloat16)
    ids, options = everything(inputs, 1000)
    support = options.pop("support")
    options["support"] = support if supported else None
    graph, outputs = captured(lambda: results(call, inputs, ids, **options))
    inputs[0].neg_()
    for each in (ids, support):
        each.copy_(each.flip(0))
    graph.replay()
    torch.testing.assert_close(outputs, results(call, inputs, ids, **options), atol=0, rtol=0)


def lists(*shape):
    return torch.zeros((), dtype=torch.int64).expand(shape)


@pytest.mark.parametrize("op", ["score", "linear_score"])
@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"also": ["entropies"]}, ValueError, "also must name some of entropy, .* got 'entropies'"),
        ({"also": True}, TypeError, "also must be a tuple of field names, got bool"),
        ({"also": [1]}, TypeError, "each name in also must be a str, got int"),
        ({"ids": lists(4, 1025)}, ValueError, "token_ids must list from 1 to 1024 ids"),
        ({"ids": lists(4, 2**40)}, ValueError, "token_ids must list from 1 to 1024 ids"),
        ({"ids": lists(4, 0)}, ValueError, r"token_ids must list .* got shape \[4, 0\]"),
        ({"ids": lists(3, 2)}, ValueError, r"token_ids must have shape \[4\], got \[3, 2\]"),
        ({"ids": lists(4, 2, 2)}, ValueError, "token_ids must have shape"),
        ({"support": lists(4, 2**40)}, ValueError, "support must list from 1 to 1024 ids"),
        ({"support": lists(4)}, ValueError, r"support must list .* got shape \[4\]"),
        ({"support": lists()}, ValueError, r"support must list .* got shape \[\]"),
        ({"support": lists(2**40, 2)}, ValueError, r"support must have one dimension after \[4\]"),
        ({"support": lists(4, 2).float()}, ValueError, "support must be int32 or int64"),
        ({"support": [[0]] * 4}, TypeError, "support must be a torch.Tensor, got list"),
    ],
)
def test_bad_arguments_are_named(op, change, error, words):
    with pytest.raises(error, match=words):
        call(operands(op, (4,), 9, "cpu"), **{"ids": lists(4)} | change)


@pytest.mark.parametrize("also", ["top_token", {"top_token"}, {"top_token": 0}.keys()], ids=str)
def test_also_needs_no_tuple(also):
    scores = rollmark.score(torch.tensor([0.0, 2, 2]), lists(), also=also)
    assert scores[1:] == (None, None, None, None, 1)
