"""What sample draws."""

import math

import float64
import pytest
import torch
from float64 import DTYPES, assert_same_bits, assert_values, peaked

import rollmark

INF = math.inf
SETTINGS = [
    {},
    {"top_k": 5},
    {"top_p": 0.83},
    {"min_p": 0.05},
    {"temperature": 0.7, "top_k": 50, "top_p": 0.91},
    {"temperature": 1.3, "top_k": 300, "top_p": 0.77, "min_p": 0.01},
    {"softcap": 8.0, "vocab_size": 900, "temperature": 0.6, "top_k": 20},
    {"scale": 0.4, "softcap": 3.0, "temperature": 0.6, "top_p": 0.8, "min_p": 0.02},
]


def draws(row, count, **settings):
    return rollmark.sample(row.expand(count, -1), seed=7, offset=0, **settings)


def kept(row, count=2000, **settings):
    return draws(row, count, **settings).token.unique().tolist()


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("tied", [False, True])
def test_kept_sets_match_a_float64_sort(device, dtype, settings, tied):
    """A token's logp is finite only inside the kept set, and depends on all of that set."""
    logits = peaked(64, 1001, dtype=dtype, device=device)
    logits = logits.round() if tied else logits
    token, logp, _ = rollmark.sample(logits, seed=3, **settings)
    assert token.dtype == torch.int64
    assert_values(logp, float64.sampled_logps(logits, **settings).gather(1, token[:, None])[:, 0])


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_frequencies_fit(device, settings):
    count = 20000
    row = peaked(1, 1001, dtype=torch.bfloat16, device=device)
    expected = count * float64.sampled_logps(row, **settings)[0].exp()
    seen = draws(row, count, **settings).token.bincount(minlength=len(expected))
    assert seen[expected == 0].sum() == 0
    common = expected >= 10
    seen, expected = (torch.cat([x[common], x[~common].sum(0, True)]) for x in (seen, expected))
    terms = ((seen - expected).square() / expected)[expected > 0].cpu()
    freedom = torch.tensor(len(terms) - 1.0)
    assert torch.special.gammaincc(freedom / 2, terms.sum() / 2) > 1e-4


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p", "min_p"),
    [(1.0, 10, 1.0, 0.0), (0.7, 0, 0.8, 0.0), (1.5, 0, 1.0, 0.2), (0.8, 40, 0.9, 0.05)],
)
def test_kept_sets_match_transformers(device, temperature, top_k, top_p, min_p):
    processors = pytest.importorskip("transformers.generation.logits_process")
    logits = peaked(4, 200, device=device) / 2
    assert logits.unique().numel() == logits.numel()
    scores = processors.TemperatureLogitsWarper(temperature)(None, logits)
    scores = processors.TopKLogitsWarper(top_k or 200)(None, scores)
    scores = processors.TopPLogitsWarper(top_p)(None, scores)
    scores = processors.MinPLogitsWarper(min_p)(None, scores)
    settings = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p}
    for row, theirs in zip(logits, scores, strict=True):
        token, logp, _ = draws(row, 10000, **settings)
        assert token.unique().tolist() == theirs.isfinite().nonzero()[:, 0].tolist()
        assert_values(logp, theirs.double().log_softmax(0)[token])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", [(1, 50257), (33, 4099), (3, 100, 1001)], ids=str)
def test_unfiltered_logp_has_the_bits_of_selected_logp(device, dtype, shape):
    logits = peaked(*shape, dtype=dtype, device=device)
    for settings in SETTINGS:
        drawn = rollmark.sample(logits, **settings)
        shared = {k: settings[k] for k in settings.keys() - {"top_k", "top_p", "min_p"}}
        assert_same_bits(
            drawn.unfiltered_logp, rollmark.selected_logp(logits, drawn.token, **shared)
        )


def test_per_row_settings_give_what_each_row_gives_alone(device):
    logits = peaked(4, 1001, dtype=torch.bfloat16, device=device)
    settings = {
        "temperature": [0.0, 0.5, 1.0, 2.0],
        "top_k": [3, 0, 40, -1],
        "top_p": [1.0, 0.75, 0.875, 1.0],
        "min_p": [0.0, 0.0, 0.03125, 0.125],
        "offset": [0, 1, 2**40, 3],
    }
    seeds = torch.tensor([5, -6, 2**62, 8], device=device)
    tensors = {name: torch.tensor(values, device=device) for name, values in settings.items()}
    together = rollmark.sample(logits, seed=seeds, **tensors)
    for row in range(4):
        scalars = {name: values[row] for name, values in settings.items()}
        alone = rollmark.sample(logits[row : row + 1], seed=seeds[row : row + 1], **scalars)
        for batched, single in zip(together, alone, strict=True):
            assert_same_bits(batched[row], single[0])


@pytest.mark.parametrize("rows", [1, 8])
def test_ties_at_top_k_are_kept_together(device, rows):
    logits = torch.tensor([[2.0, 1, 1, 1, 0]] * rows, device=device)
    tokens = [rollmark.sample(logits, top_k=2, seed=0, offset=step).token for step in range(100)]
    assert torch.cat(tokens).unique().tolist() == [0, 1, 2, 3]


def test_equal_logits_are_all_kept(device):
    token, logp, _ = draws(torch.zeros(128256, dtype=torch.bfloat16, device=device), 128, top_k=50)
    assert (token * 4 // 128256).bincount(minlength=4).min() > 12
    assert_values(logp, torch.full_like(logp, -math.log(128256)))


def test_top_p_keeps_the_token_that_crosses_it(device):
    row = torch.tensor([0.5, 0.39999, 0.06, 0.04001], device=device).log()
    assert kept(row, top_p=0.9) == [0, 1, 2]


def test_greedy_rows_among_sampled_ones(device):
    logits = torch.tensor([[1, -INF, 0], [1, -INF, 0], [0, 3, 3]], device=device)
    temperature = torch.tensor([0.0, 1, 0], device=device)
    drawn = rollmark.sample(logits, temperature=temperature)
    assert drawn.token.tolist() in ([0, 0, 1], [0, 2, 1])
    assert drawn.logp[[0, 2]].tolist() == [0, 0]
    assert drawn.logp.isfinite().all()
    for same in (temperature, 0, 1):
        scored = rollmark.selected_logp(logits, drawn.token, temperature=same)
        assert_same_bits(drawn.unfiltered_logp, scored)


@pytest.mark.parametrize("top_k", [0, 50])
def test_a_bad_row_fails_alone(device, top_k):
    logits = peaked(8, 1001, device=device)
    temperature, top_p, min_p = (torch.full((8,), x, device=device) for x in (1.0, 0.9, 0.0))
    settings = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "min_p": min_p}
    clean = rollmark.sample(logits, seed=1, **settings)
    logits[1], logits[2], logits[3, 500] = -INF, math.nan, INF
    temperature[4], top_p[5], min_p[6] = -1, 1.5, math.nan
    drawn = rollmark.sample(logits, seed=1, **settings)
    assert drawn.token[1:7].eq(-1).all()
    assert drawn.logp[1:7].isnan().all() and drawn.unfiltered_logp[1:7].isnan().all()
    for output, before in zip(drawn, clean, strict=True):
        assert_same_bits(output[[0, 7]], before[[0, 7]])


def test_the_far_tail_is_reached(cuda):
    row = torch.full((262145,), -20.5, dtype=torch.bfloat16, device=cuda)
    row[0] = 0
    assert 12 <= draws(row, 100_000).token.count_nonzero() <= 60


def test_padding_is_never_drawn(device):
    row = peaked(151936, dtype=torch.bfloat16, device=device)
    row[151708] = 100
    for settings in ({}, {"temperature": 0}, {"top_k": 50}):
        token = draws(row, 8, vocab_size=151665, **settings).token
        assert token.min() >= 0 and token.max() < 151665


@pytest.mark.parametrize("shape", [(10,), (0, 10), (2, 0, 10), (2, 3, 10)], ids=str)
def test_outputs_have_the_leading_shape_and_no_gradient(device, shape):
    for output in rollmark.sample(peaked(*shape, device=device).requires_grad_()):
        assert output.shape == shape[:-1]
        assert not output.requires_grad
