"""Where sample's randomness comes from."""

import numpy as np
import pytest
import torch

import rollmark


@pytest.fixture
def tokens(device):
    """Draws from 16 flat rows of 4096: two independent calls never agree."""
    flat = torch.zeros(16, 4096, device=device)
    return lambda **settings: rollmark.sample(flat, **settings).token.tolist()


def test_the_same_seed_and_offset_repeat_the_draw(tokens):
    first = tokens(seed=1, offset=2)
    assert tokens(seed=1, offset=2) == first
    assert tokens(seed=1, offset=3) != first
    assert tokens(seed=2, offset=2) != first
    assert len(set(first)) > 12


def test_an_offset_gives_the_tokens_of_the_first_release(tokens):
    assert tokens(seed=7, offset=0)[:4] == [3072, 703, 3485, 507]
    assert tokens(seed=7, offset=3)[:4] == [1024, 1940, 288, 2413]


@pytest.mark.parametrize("per_row", [False, True])
def test_a_loop_with_no_offset_draws_independently(device, per_row):
    steps = torch.randn(200, 1, 5000, generator=torch.Generator().manual_seed(0)).to(device)
    seed = torch.tensor([7], device=device) if per_row else 7

    def run():
        return torch.cat([rollmark.sample(logits, seed=seed).token for logits in steps])

    drawn = run()
    assert (drawn // 1250).bincount(minlength=4).min() > 25
    assert torch.equal(run(), drawn)


def test_one_seed_in_any_form(tokens, device):
    first = tokens(seed=-5)
    for seed in (2**64 - 5, np.int32(-5), np.uint64(2**64 - 5), torch.tensor(-5, device=device)):
        assert tokens(seed=seed) == first


def test_a_seed_per_row_does_not_depend_on_the_batch(tokens, device):
    seeds = torch.arange(16, device=device)
    together = tokens(seed=seeds)
    assert tokens(seed=seeds.flip(0)) == together[::-1]
    assert tokens(seed=seeds[3].repeat(16)) == [together[3]] * 16


def test_no_seed_follows_manual_seed(tokens):
    def run(seed):
        torch.manual_seed(seed)
        return [tokens() for _ in range(3)]

    first = run(0)
    assert first[0] != first[1] != first[2] != first[0]
    assert len(set(first[0])) > 12
    assert run(0) == first
    assert not any(draw in first for draw in run(2**64 - 1))


def test_no_seed_follows_a_restored_generator(tokens, device):
    with torch.random.fork_rng(devices=[0] if device == "cuda" else []):
        first = tokens()
    assert tokens() == first


def test_a_seed_leaves_the_generator_alone(tokens):
    torch.manual_seed(0)
    first = tokens()
    torch.manual_seed(0)
    tokens(seed=1)
    assert tokens() == first
