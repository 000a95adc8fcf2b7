"""What linear_logp keeps between its passes: the gradients stay right, and the memory is let go."""

import functools

import pytest
import torch
from float64 import assert_head_gradients, head
from test_op_streams import captured
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import rollmark
from rollmark import _C, _linear_cache

LIMITS = [None, 0, 300_000, "all"]


def exact(hidden, weight, ids):
    logps = functional.linear(hidden.double(), weight.double()).log_softmax(-1)
    return logps.gather(-1, ids[..., None])[..., 0]


def loss_of(logp):
    """Signed weights, some of them zero, as advantages are."""
    return (logp * (torch.arange(len(logp), device=logp.device) % 5 - 2)).sum()


def leaves(device, tokens=70, size=128, vocab=3000):
    hidden, weight, _, ids = head((tokens,), size, vocab, torch.bfloat16, device)
    return hidden.requires_grad_(), weight.requires_grad_(), ids


@pytest.fixture
def lending(cuda):
    """A head whose exponentials outgrow the workspace, so that the weight's gradient is lent."""
    torch.manual_seed(0)
    hidden = torch.randn(1200, 1280, dtype=torch.bfloat16, device=cuda)
    weight = torch.randn(120_001, 1280, dtype=torch.bfloat16, device=cuda) / 12
    ids = torch.randint(len(weight), (1200,), device=cuda)
    return hidden.requires_grad_(), weight.requires_grad_(), ids


@pytest.fixture
def planned(monkeypatch):
    """Made-up plans, so that the Python around a cache runs on a CPU too.

    Its kernels leave the cache alone, but do write the weight's gradient into the loan.
    """

    def eager(head, training, can_lend):
        return 4000, training.weight, not training.weight

    def growth(gpu, vocab, hidden, training):
        return 400, 40, 100, not training.weight

    monkeypatch.setattr(_C, "plan_linear_cache", eager)
    monkeypatch.setattr(_linear_cache, "_growth", growth)
    monkeypatch.setattr(_linear_cache, "_may_cache", lambda head: True)
    return leaves("cpu", 20, 16, 300)


def cache_sizes(tensors):
    return [x.nbytes for x in tensors if x is not None and x.dtype == torch.int32]


def assert_trains(train, hidden, weight, ids, **options):
    """`train(op)` leaves in `grad` what it does with the float64 op."""
    found = []
    for op, cast in ((functools.partial(rollmark.linear_logp, **options), None), (exact, float)):
        inputs = [
            x.detach().to(cast or x.dtype).requires_grad_(x.requires_grad) for x in (hidden, weight)
        ]
        train(op, *inputs, ids)
        found.append([x.grad for x in inputs if x.requires_grad])
    assert_head_gradients(*found, torch.bfloat16)


def once(op, hidden, weight, ids):
    loss_of(op(hidden, weight, ids)).backward()


def twice_with_a_retained_graph(op, hidden, weight, ids):
    logp = op(hidden, weight, ids)
    loss_of(logp).backward(retain_graph=True)
    logp.sum().backward(retain_graph=True)
    loss_of(logp).backward()


def two_forwards(op, hidden, weight, ids):
    (loss_of(op(hidden, weight, ids)) + op(hidden.flip(0), weight, ids).sum()).backward()


def checkpointed(op, hidden, weight, ids):
    loss_of(checkpoint(op, hidden, weight, ids, use_reentrant=False)).backward()


def checkpointed_reentrantly(op, hidden, weight, ids):
    loss_of(checkpoint(op, hidden, weight, ids, use_reentrant=True)).backward()


def two_forwards_checkpointed(op, hidden, weight, ids):
    def both(states):
        return loss_of(op(states, weight, ids)) + op(states.flip(0), weight, ids).sum()

    checkpoint(both, hidden, use_reentrant=False).backward()


def offloaded(op, hidden, weight, ids):
    with torch.autograd.graph.save_on_cpu():
        logp = op(hidden, weight, ids)
    loss_of(logp).backward()


def tied_with_accumulation(op, hidden, weight, ids):
    for step in (1, 2):
        # Worth nothing, so that both types see the same states; its gradient is not.
        embedded = functional.embedding(ids.roll(step), weight)
        loss_of(op(hidden + (embedded - embedded.detach()), weight, ids)).backward()


TRAINERS = [
    once,
    twice_with_a_retained_graph,
    two_forwards,
    checkpointed,
    checkpointed_reentrantly,
    two_forwards_checkpointed,
    offloaded,
    tied_with_accumulation,
]


@pytest.mark.parametrize("train", TRAINERS)
@pytest.mark.parametrize("frozen", [False, True])
def test_every_limit_gives_the_gradients(device, train, frozen):
    hidden, weight, ids = leaves(device)
    for limit in LIMITS:
        assert_trains(train, hidden, weight.requires_grad_(not frozen), ids, cache_bytes=limit)


@pytest.mark.parametrize("train", TRAINERS)
def test_a_lent_gradient_is_right_and_nothing_stays_held(lending, train):
    assert_trains(train, *lending)
    before = torch.cuda.memory_allocated()
    train(rollmark.linear_logp, *lending)
    rollmark.linear_logp(*lending)  # Never differentiated.
    for leaf in lending[:2]:
        assert leaf.grad.untyped_storage().nbytes() == leaf.nbytes
        leaf.grad = None
    assert torch.cuda.memory_allocated() == before


@pytest.mark.parametrize("train", TRAINERS)
@pytest.mark.parametrize("frozen", [False, True])
def test_a_planned_cache_gives_the_gradients_and_is_let_go(planned, train, frozen):
    hidden, weight, ids = planned
    for limit in (None, "all"):
        assert_trains(train, hidden, weight.requires_grad_(not frozen), ids, cache_bytes=limit)
        assert hidden.device not in _linear_cache._WAITING


def test_a_planned_loan_becomes_the_gradient(planned):
    logp = rollmark.linear_logp(*planned)
    (loan,) = (x.data_ptr() for x in logp.grad_fn.saved_tensors if cache_sizes([x]) == [9600])
    logp.sum().backward()
    assert planned[1].grad.data_ptr() == loan


def test_a_planned_frozen_head_starts_afresh_for_an_entropy_gradient(planned):
    hidden, weight, ids = planned
    found = [
        torch.autograd.grad(
            rollmark.linear_logp(hidden, each, ids, return_entropy=True)[1].sum(), hidden
        )
        for each in (weight, weight.detach())
    ]
    torch.testing.assert_close(*found, atol=0, rtol=0)


def test_only_the_first_of_several_calls_caches_by_default(planned):
    for _ in range(2):
        parts = [rollmark.linear_logp(*planned, cache_bytes=x) for x in (None, None, "all")]
        held = [cache_sizes(part.grad_fn.saved_tensors) for part in parts]
        assert held == [[4000, 9600], [], [4000, 9600]]
        sum(parts).sum().backward()


@pytest.mark.parametrize(("limit", "expected"), [(None, []), ("all", [4000, 9600])])
def test_an_offloading_hook_gets_no_cache_by_default(planned, limit, expected):
    taken = []
    with torch.autograd.graph.saved_tensors_hooks(taken.append, lambda _: None):
        rollmark.linear_logp(*planned, cache_bytes=limit)
    assert cache_sizes(taken) == expected


def test_both_runs_of_a_checkpoint_cache_while_another_cache_waits(planned):
    waiting = rollmark.linear_logp(*planned)
    logp = checkpoint(rollmark.linear_logp, *planned, use_reentrant=False)
    for each in (waiting, logp):
        assert cache_sizes(each.grad_fn.saved_tensors) == [4000, 9600]


@pytest.mark.parametrize(
    ("limit", "expected"), [(None, [1200, 4400, 400]), (2000, [1200, 2000, 2000])]
)
def test_a_traced_cache_follows_the_number_of_tokens(planned, limit, expected):
    torch.compiler.reset()
    op = functools.partial(rollmark.linear_logp, cache_bytes=limit)
    compiled = torch.compile(op, fullgraph=True, dynamic=True, backend="aot_eager")
    for tokens, size in zip((20, 100, 101), expected, strict=True):
        with torch.compiler.set_stance("default" if tokens == 20 else "fail_on_recompile"):
            logp = compiled(*leaves("cpu", tokens, 16, 300))
        assert cache_sizes(logp.grad_fn.saved_tensors) == [size]
        logp.sum().backward()


def test_the_default_raises_no_peak_and_a_limit_is_kept(lending):
    def held_and_peak(**options):
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        logp = rollmark.linear_logp(*lending, **options)
        held = torch.cuda.memory_allocated() - before
        if logp.requires_grad:
            torch.autograd.grad(logp.sum(), lending[:2])
        return held, torch.cuda.max_memory_allocated() - before

    slack = 2 << 20  # The allocator rounds up.
    held, peak = held_and_peak(cache_bytes=0)
    assert held < 64 * len(lending[0])
    assert held_and_peak()[1] <= peak + slack
    assert held_and_peak(cache_bytes=100 << 20)[0] <= (100 << 20) + slack
    with torch.no_grad():
        assert held_and_peak(cache_bytes="all")[0] <= held


def test_a_loss_summed_over_many_calls_holds_one_cache(lending):
    before = torch.cuda.memory_allocated()
    for _ in range(2):  # The backward pass lets the next forward pass cache again.
        parts = [rollmark.linear_logp(*lending)]
        one = torch.cuda.memory_allocated() - before
        parts += [rollmark.linear_logp(*lending) for _ in range(3)]
        assert torch.cuda.memory_allocated() - before < one + (1 << 20)
        if rollmark.linear_logp_path(*lending[:2]) == "cuda-wgmma":
            assert one > lending[1].nbytes
        torch.autograd.grad(sum(parts).sum(), lending[:2])


def test_an_entropy_gradient_on_nearly_equal_logits(device):
    hidden, weight, ids = leaves(device, 64, 32, 2048)
    hidden = hidden.detach() / 100
    entropy = rollmark.linear_logp(hidden, weight, ids, return_entropy=True)[1]
    (got,) = torch.autograd.grad(entropy.sum(), weight)
    wide = weight.detach().double().requires_grad_()
    logps = functional.linear(hidden.double(), wide).log_softmax(-1)
    (right,) = torch.autograd.grad(-(logps.exp() * logps).sum(), wide)
    assert ((got - right).norm(dim=1) <= 1e-2 * right.norm(dim=1)).all()


def test_the_forward_has_the_same_bits_whatever_is_kept(device):
    hidden, weight, ids = leaves(device)
    with torch.no_grad():
        expected = rollmark.linear_logp(hidden, weight, ids, softcap=20.0)
    for limit in LIMITS:
        for head_weight in (weight, weight.detach()):
            logp = rollmark.linear_logp(hidden, head_weight, ids, softcap=20.0, cache_bytes=limit)
            assert torch.equal(logp, expected)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("limit", [None, 0])
def test_each_confident_row_keeps_its_gradient(device, frozen, limit):
    hidden, weight, _ = leaves(device, 256, 64, 2000)
    hidden = (hidden.detach() * 3.3).requires_grad_()  # Logits of deviation 10.
    weight.requires_grad_(not frozen)
    ids = functional.linear(hidden.double(), weight.double()).argmax(-1)
    logp = rollmark.linear_logp(hidden, weight, ids, cache_bytes=limit)
    (got,) = torch.autograd.grad(logp.sum(), hidden)
    states = hidden.detach().double().requires_grad_()
    (right,) = torch.autograd.grad(exact(states, weight, ids).sum(), states)
    assert ((got - right).norm(dim=1) <= 1e-2 * right.norm(dim=1)).all()


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("limit", [None, 300_000, "all"])
def test_compiled_for_any_number_of_tokens(device, frozen, limit):
    torch.compiler.reset()
    op = functools.partial(rollmark.linear_logp, cache_bytes=limit)
    compiled = torch.compile(op, fullgraph=True, dynamic=True, backend="aot_eager")
    for tokens in (70, 20, 200):
        hidden, weight, ids = leaves(device, tokens)
        inputs = (hidden,) if frozen else (hidden, weight)
        weight.requires_grad_(not frozen)
        with torch.compiler.set_stance("default" if tokens == 70 else "fail_on_recompile"):
            got = torch.autograd.grad(loss_of(compiled(hidden, weight, ids)), inputs)
        right = torch.autograd.grad(loss_of(exact(hidden, weight, ids)), inputs)
        assert_head_gradients(got, [x.double() for x in right], torch.bfloat16)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_graph_follows_a_mask_that_changes(lending, frozen):
    hidden, weight, ids = lending
    inputs = (hidden,) if frozen else (hidden, weight)
    weight.requires_grad_(not frozen)
    mask = torch.ones_like(ids)

    def step():
        logp = rollmark.linear_logp(hidden, weight, ids, mask=mask)
        return logp.detach(), *torch.autograd.grad(loss_of(logp), inputs)

    graph, outputs = captured(step)
    mask[100:700] = 0
    graph.replay()
    torch.testing.assert_close(outputs, step(), atol=0, rtol=0)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_batched_upstream_gradients_share_one_cache(device):
    hidden, weight, ids = leaves(device, 3, 16, 300)
    found = [
        torch.autograd.grad(
            op(hidden, weight, ids).float(),
            (hidden, weight),
            torch.eye(3, device=device),
            is_grads_batched=True,
        )
        for op in (rollmark.linear_logp, exact)
    ]
    assert_head_gradients(found[0], [x.double() for x in found[1]], torch.bfloat16)


def test_a_cache_too_large_for_the_device_is_named(cuda):
    hidden, weight, ids = leaves(cuda, 1 << 20, 8, 1 << 18)
    if rollmark.linear_logp_path(hidden, weight) != "cuda-wgmma":
        pytest.skip("only Hopper caches")
    with pytest.raises(torch.OutOfMemoryError, match="lower cache_bytes"):
        rollmark.linear_logp(hidden, weight, ids, cache_bytes="all")


@pytest.mark.parametrize(
    ("limit", "error"),
    [(-1, ValueError), ("most", ValueError), (1.5, TypeError), (True, TypeError)],
)
def test_a_bad_limit_is_named(limit, error):
    with pytest.raises(error, match="cache_bytes must be"):
        rollmark.linear_logp(*leaves("cpu", 2, 4, 9), cache_bytes=limit)
