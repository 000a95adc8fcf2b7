"""selected_logp's values and gradients."""

import math

import float64
import pytest
import torch
from float64 import DTYPES, assert_gradient, assert_same_bits, assert_values, ids_for, peaked

import rollmark

INF = math.inf


def run(logits, ids, with_entropy=True, **options):
    """The outputs, then the gradient of their weighted sum."""
    leaf = logits.detach().requires_grad_()
    outputs = rollmark.selected_logp(leaf, ids, return_entropy=with_entropy, **options)
    outputs = outputs if with_entropy else (outputs,)
    return *outputs, torch.autograd.grad(float64.weighted_sum(*outputs), leaf)[0]


def check(logits, ids, with_entropy=True, **options):
    *outputs, gradient = run(logits, ids, with_entropy, **options)
    expected = float64.logp_and_entropy(logits, ids, **options)
    for output, exact in zip(outputs, expected, strict=False):
        assert_values(output, exact)
    assert gradient.dtype == logits.dtype
    assert_gradient(gradient, float64.gradient(logits, ids, with_entropy, **options))
    assert_same_bits(rollmark.selected_logp(logits, ids, **options), outputs[0])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("with_entropy", [False, True])
@pytest.mark.parametrize("shape", [(7,), (3, 1), (2, 3, 1001), (3, 50257)], ids=str)
def test_matches_float64(device, dtype, with_entropy, shape):
    logits = peaked(*shape, dtype=dtype, device=device)
    check(logits, ids_for(logits), with_entropy)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize(
    "chosen", ["temperature", "mask", "ignore_index", "scale", "softcap", "vocab_size", "all"]
)
def test_options(device, dtype, chosen):
    logits = peaked(2, 4, 1001, dtype=dtype, device=device)
    ids = ids_for(logits, below=990).int()
    options = {
        "temperature": torch.linspace(0.5, 2, 8, device=device).view(4, 2).T,
        "mask": torch.arange(8, device=device).view(2, 4) % 3 != 0,
        "ignore_index": int(ids[0, 1]),
        "scale": 0.3,
        "softcap": 5.0,
        "vocab_size": 990,
    }
    check(logits, ids, **(options if chosen == "all" else {chosen: options[chosen]}))


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int64, torch.bfloat16], ids=str)
def test_a_mask_of_any_type(device, dtype):
    logits = peaked(4, 33, device=device)
    mask = torch.tensor([1, 0, 0, 1], device=device).to(dtype)
    check(logits, ids_for(logits), mask=mask, temperature=0.7)


@pytest.mark.parametrize("shape", [(1, 65537, 128), (4, 1025, 128)], ids=str)
def test_the_last_position_sliced_off(device, shape):
    logits = peaked(*shape, dtype=torch.bfloat16, device=device)[:, :-1]
    ids = ids_for(logits)
    assert_values(rollmark.selected_logp(logits, ids), float64.logp_and_entropy(logits, ids)[0])


@pytest.mark.parametrize(
    "view",
    [
        pytest.param(lambda x: x[:, :-1], id="shifted"),
        pytest.param(lambda x: x[..., 1:], id="unaligned"),
        pytest.param(lambda x: x[..., ::2], id="every-other"),
        pytest.param(lambda x: x.transpose(0, 2), id="transposed"),
        pytest.param(lambda x: x[:1].expand(3, -1, -1), id="expanded"),
        pytest.param(lambda x: x.view(-1).unfold(0, 200, 90), id="overlapping"),
        pytest.param(lambda x: x._neg_view(), id="lazily-negated"),
    ],
)
@pytest.mark.parametrize("inplace", [False, True])
def test_views_give_the_bits_of_a_dense_copy(device, view, inplace):
    logits = view(peaked(4, 5, 301, dtype=torch.bfloat16, device=device).requires_grad_().clone())
    ids = ids_for(logits)
    expected = run(logits.resolve_neg().contiguous(), ids)
    assert_same_bits(rollmark.selected_logp(logits.detach(), ids), expected[0])
    outputs = rollmark.selected_logp(logits, ids, return_entropy=True, inplace_backward=inplace)
    gradient = torch.autograd.grad(float64.weighted_sum(*outputs), logits)
    for actual, dense in zip(outputs + gradient, expected, strict=True):
        assert_same_bits(actual, dense)


def test_padded_rows_give_the_bits_of_a_dense_copy(device):
    logits = peaked(8, 100288, dtype=torch.bfloat16, device=device).repeat(24, 1)[:, :100278]
    ids = ids_for(logits)
    logp = rollmark.selected_logp(logits, ids)
    assert_same_bits(logp, rollmark.selected_logp(logits.contiguous(), ids))
    assert_same_bits(logp[101], rollmark.selected_logp(logits[101], ids[101]))


@pytest.mark.parametrize("rows", [14136, 28270])
def test_offsets_past_32_bits(device, rows, tmp_path):
    vocab = 151936
    if device == "cpu":
        # A sparse file and a mask: only the last row takes memory or time.
        flat = torch.from_file(str(tmp_path / "logits"), True, rows * vocab, dtype=torch.bfloat16)
        mask = torch.arange(rows) == rows - 1
    else:
        flat, mask = torch.zeros(rows * vocab, dtype=torch.bfloat16, device=device), None
    logits = flat.view(rows, vocab)
    logits[-1] = last = peaked(vocab, dtype=torch.bfloat16, device=device)
    ids = ids_for(logits)
    logp = rollmark.selected_logp(logits, ids, mask=mask)
    assert_same_bits(logp[-1], rollmark.selected_logp(last, ids[-1]))
    (tmp_path / "logits").unlink(missing_ok=True)


def test_a_ragged_tail_does_not_count_as_zeros(device):
    logits = torch.full((2, 129920), -20.0, dtype=torch.bfloat16, device=device)
    logp, entropy = rollmark.selected_logp(logits, ids_for(logits), return_entropy=True)
    assert logp.tolist() == pytest.approx([-11.7747] * 2, abs=1e-4)
    assert entropy.tolist() == pytest.approx([11.7747] * 2, abs=1e-4)


def test_one_finite_logit(device):
    logits = torch.full((1, 100000), -INF, device=device)
    logits[0, 50000] = 10
    for output in run(logits, torch.tensor([50000], device=device)):
        assert output.eq(0).all()


@pytest.mark.parametrize(
    ("row", "dtype", "expected"),
    [([0, 0, -INF], torch.float32, math.log(2)), ([65504, -65504], torch.float16, 0)],
)
def test_entropy_at_the_extremes(device, row, dtype, expected):
    logits = torch.tensor([row], dtype=dtype, device=device)
    _, entropy, gradient = run(logits, torch.tensor([0], device=device))
    assert entropy.item() == pytest.approx(expected, abs=1e-6)
    assert gradient.isfinite().all()


def test_a_masked_row_is_not_read(device):
    logits = torch.full((2, 100), math.nan, device=device)
    ids = torch.tensor([10**9, -100], device=device)
    for output in run(logits, ids, mask=torch.tensor([False, True], device=device)):
        assert output.eq(0).all()


def test_a_bad_row_gives_nan_for_itself_alone(device):
    logits = peaked(6, 1000, device=device)
    ids = ids_for(logits, below=900)
    temperature = torch.ones(6, device=device)
    clean = run(logits, ids, temperature=temperature)
    logits[1, 999], ids[2], ids[3], temperature[4] = math.nan, 1000, -1, -1
    for output, before in zip(run(logits, ids, temperature=temperature), clean, strict=True):
        assert output[1:5].isnan().all()
        assert_same_bits(output[[0, 5]], before[[0, 5]])


def test_a_bad_row_that_the_loss_leaves_out_gets_zeros(device):
    logits = peaked(4, 1000, device=device)
    ids = ids_for(logits)
    logits[0, 999], ids[1] = math.nan, -1
    rollmark.selected_logp(logits.requires_grad_(), ids)[2:].sum().backward()
    assert logits.grad[:2].eq(0).all() and logits.grad[2:].ne(0).all()


def test_upstream_gradients_of_any_stride(device):
    logits = peaked(4, 3, 100, device=device).requires_grad_()
    ids = ids_for(logits)
    upstream = peaked(3, 8, device=device)[:, ::2].T, torch.ones((), device=device).expand(4, 3)
    outputs = rollmark.selected_logp(logits, ids, return_entropy=True)
    (expected,) = torch.autograd.grad(float64.logp_and_entropy(logits, ids), logits, upstream)
    assert_gradient(torch.autograd.grad(outputs, logits, upstream)[0], expected.double())


def test_a_gradient_through_the_entropy_alone(device):
    logits = peaked(4, 100, device=device).requires_grad_()
    ids = ids_for(logits)
    rollmark.selected_logp(logits, ids, return_entropy=True)[1].sum().backward()
    (expected,) = torch.autograd.grad(float64.logp_and_entropy(logits, ids)[1].sum(), logits)
    assert_gradient(logits.grad, expected.double())


@pytest.mark.parametrize("shape", [(0, 10), (2, 0, 10)], ids=str)
def test_an_empty_batch(device, shape):
    logits = torch.empty(shape, device=device)
    logp, entropy, gradient = run(logits, ids_for(logits))
    assert logp.shape == entropy.shape == shape[:-1]
    assert gradient.shape == shape
