"""Rollout and trainer agree, given the same logits or the same hidden states."""

import float64
import pytest
import torch
from float64 import DTYPES, assert_same_bits, peaked

import rollmark

SHARED = [{"temperature": 0.8}, {"temperature": 1.3, "scale": 0.7, "softcap": 9.0}]
FILTERS = [{"top_k": 50}, {"top_p": 0.9}, {"min_p": 0.01}, {"temperature": 0.0}]


def assert_agree(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("shared", SHARED, ids=["plain", "capped"])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_from_logits(device, dtype, shared):
    logits = peaked(24, 4099, dtype=dtype, device=device)
    for filters in FILTERS:
        drawn = rollmark.sample(logits, seed=1, max_support=64, top_n=4, **shared | filters)
        options = shared | {name: filters[name] for name in filters.keys() & shared}
        assert_same_bits(
            drawn.unfiltered_logp, rollmark.selected_logp(logits, drawn.token, **options)
        )
        assert_same_bits(
            drawn.top_logp, rollmark.selected_logp(logits, drawn.top_tokens, **options)
        )
        replayed = rollmark.selected_logp(logits, drawn.token, support=drawn.support, **options)
        assert_agree(drawn.logp, replayed)


@pytest.mark.parametrize("trains", [False, True], ids=["scoring", "training"])
@pytest.mark.parametrize("shared", SHARED, ids=["plain", "capped"])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_from_hidden_states_in_other_batches(device, dtype, shared, trains):
    tokens, size, vocab = (300, 896, 50257) if device == "cuda" else (40, 128, 1301)
    hidden, weight, bias, _ = float64.head((tokens,), size, vocab, dtype, device)
    shared = shared | ({"bias": bias} if "softcap" in shared else {})
    is_fused = rollmark.linear_logp_path(hidden, weight) == "cuda-wgmma"
    steps = [
        rollmark.linear_sample(rows, weight, seed=1, top_p=0.9, max_support=256, top_n=4, **shared)
        for rows in hidden.tensor_split([1, 9, 39])
    ]
    drawn = rollmark.RankedSample(*map(torch.cat, zip(*steps, strict=True)))

    def trainer(ids, **support):
        head = hidden.requires_grad_(trains), weight.requires_grad_(trains)
        return rollmark.linear_logp(*head, ids, **shared, **support).detach()

    assert_equal = assert_same_bits if is_fused else assert_agree
    assert_equal(drawn.unfiltered_logp, trainer(drawn.token))
    for place in range(4):
        assert_equal(drawn.top_logp[:, place], trainer(drawn.top_tokens[:, place]))
    assert_agree(drawn.top_logp, trainer(drawn.top_tokens))
    assert_agree(drawn.logp, trainer(drawn.token, support=drawn.support))
