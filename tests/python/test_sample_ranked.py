"""The support and the top n that sample lists."""

import math

import float64
import pytest
import torch
from float64 import DTYPES, assert_same_bits, assert_values, peaked

import rollmark

FILTERS = [{}, {"top_k": 50, "top_p": 0.91}, {"top_p": 0.83}, {"min_p": 0.05}, {"top_k": 3}]


@pytest.mark.parametrize("filters", FILTERS, ids=str)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_lists_match_a_float64_sort(device, dtype, filters):
    logits = peaked(32, 4099, dtype=dtype, device=device)
    logits[::2] = logits[::2].round()
    shared = {"temperature": 0.8, "softcap": 30.0, "scale": 0.9, "vocab_size": 4090}
    drawn = rollmark.sample(logits, seed=3, max_support=24, top_n=8, **filters, **shared)

    order = logits[:, :4090].double().sort(descending=True, stable=True).indices
    logps = float64.sampled_logps(logits, **filters, **shared)
    size = logps.isfinite().sum(1)
    support = order[:, :24].where(torch.arange(24, device=device) < size[:, None], -1)
    assert_same_bits(drawn.support_size, size.int())
    assert_same_bits(drawn.support, support.int())
    within = logps.scatter(1, order[:, 24:], -math.inf).log_softmax(1)
    assert_values(drawn.logp, within.gather(1, drawn.token[:, None])[:, 0])

    assert_same_bits(drawn.top_tokens, order[:, :8])
    for ids, logp in zip(drawn.top_tokens.T, drawn.top_logp.T, strict=True):
        assert_same_bits(logp.clone(), rollmark.selected_logp(logits, ids, **shared))
    plain = rollmark.sample(logits, seed=3, **filters, **shared)
    for output, expected in zip(drawn[:3], plain, strict=True):
        assert_same_bits(output[size <= 24], expected[size <= 24])


def test_equal_logits_leave_the_lowest_ids(device):
    logits = torch.zeros(151936, dtype=torch.bfloat16, device=device).expand(16, -1)
    drawn = rollmark.sample(logits, top_k=50, max_support=64)
    assert drawn.support.tolist() == [list(range(64))] * 16
    assert drawn.support_size.tolist() == [151936] * 16
    assert drawn.token.max() < 64
    assert_values(drawn.logp, torch.full_like(drawn.logp, -math.log(64)))


@pytest.mark.parametrize("rows", [(), (0,), (2, 0), (2, 3)], ids=str)
def test_only_what_is_asked_for_is_there(device, rows):
    logits = peaked(*rows, 10, device=device).requires_grad_()
    *_, support, size, top_tokens, top_logp = rollmark.sample(logits, max_support=12)
    assert (support.shape, size.shape, top_tokens, top_logp) == ((*rows, 12), rows, None, None)
    *_, support, size, top_tokens, top_logp = rollmark.sample(logits, top_n=4)
    assert (support, size, top_tokens.shape, top_logp.shape) == (None, None, (*rows, 4), (*rows, 4))
    assert not top_logp.requires_grad


def test_none_turns_a_filter_off(device):
    logits = peaked(64, 100, device=device)
    drawn = rollmark.sample(logits, seed=1, top_k=None, top_p=None, min_p=None)
    for output, expected in zip(drawn, rollmark.sample(logits, seed=1), strict=True):
        assert_same_bits(output, expected)
