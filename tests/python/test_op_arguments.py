"""What the ops accept, and how they refuse the rest."""

import math

import numpy as np
import pytest
import torch
from float64 import assert_same_bits, ids_for, peaked

import rollmark

LOGITS = peaked(4, 10)
IDS = ids_for(LOGITS)
JAGGED = torch.nested.nested_tensor_from_jagged(LOGITS, torch.tensor([0, 1, 4]))

EITHER_OP = [
    ({"logits": LOGITS.numpy()}, TypeError, "logits must be a torch.Tensor, got ndarray"),
    ({"logits": LOGITS.double()}, ValueError, "logits must be float16, bfloat16 or float32"),
    ({"logits": LOGITS.to(torch.float8_e4m3fn)}, ValueError, "logits .* got torch.float8_e4m3fn"),
    ({"logits": LOGITS.to_sparse()}, ValueError, "logits must be a strided tensor"),
    ({"logits": torch.tensor(1.0)}, ValueError, "logits must have at least one dimension"),
    ({"logits": torch.zeros([1] * 9)}, ValueError, "logits must have at most 8 dimensions"),
    ({"logits": torch.zeros(4, 0)}, ValueError, "vocabulary must have at least one column"),
    ({"temperature": -1}, ValueError, "temperature must be finite"),
    ({"temperature": math.nan}, ValueError, "temperature must be finite"),
    ({"temperature": 10**400}, ValueError, "temperature must fit in a float"),
    ({"temperature": True}, TypeError, "temperature must be a number .* got bool"),
    ({"temperature": "1"}, TypeError, "temperature must be a number .* got str"),
    ({"temperature": [1.0] * 4}, TypeError, "temperature must be a number .* got list"),
    ({"temperature": torch.ones(4, 1)}, ValueError, r"temperature must have shape \[4\]"),
    ({"temperature": torch.ones(4, device="meta")}, ValueError, "one device, got cpu and meta"),
    ({"logits": JAGGED}, ValueError, r"logits must not be nested: pass logits.values\(\)"),
    ({"temperature": JAGGED}, ValueError, "temperature must not be nested"),
    ({"scale": 0}, ValueError, "scale must be finite and above 0"),
    ({"scale": torch.tensor(1.0)}, TypeError, "scale must be a number, got Tensor"),
    ({"softcap": 0}, ValueError, "softcap must be finite and above 0"),
    ({"softcap": torch.tensor(1.0)}, TypeError, "softcap must be a number, got Tensor"),
    ({"vocab_size": 11}, ValueError, "vocab_size must be from 1 to 10, got 11"),
    ({"vocab_size": 5.0}, TypeError, "vocab_size must be an integer, got float"),
]
LOGP_ONLY = [
    ({"token_ids": IDS.tolist()}, TypeError, "token_ids must be a torch.Tensor, got list"),
    ({"token_ids": IDS.float()}, ValueError, "token_ids must be int32 or int64"),
    ({"token_ids": IDS[:3]}, ValueError, r"token_ids must have shape \[4\], got \[3\]"),
    ({"temperature": 1e-300}, ValueError, "temperature must be 0 or fit in float32"),
    ({"temperature": torch.ones(4, requires_grad=True)}, ValueError, "temperature gets no grad"),
    ({"mask": True}, TypeError, "mask must be a torch.Tensor, got bool"),
    ({"mask": torch.ones(3)}, ValueError, r"mask must have shape \[4\]"),
    ({"ignore_index": 2**63}, ValueError, "ignore_index must fit in int64"),
    ({"vocab_start": 5}, ValueError, "vocab_start needs group"),
    ({"group": "world"}, TypeError, "group must be a torch.distributed.ProcessGroup"),
]
SAMPLE_ONLY = [
    ({"top_k": 2.5}, TypeError, "top_k must be an integer .* got float"),
    ({"max_support": 1025}, ValueError, "max_support must be from 0 to 1024, got 1025"),
    ({"max_support": 2**62}, ValueError, "max_support must be from 0 to 1024"),
    ({"max_support": True}, TypeError, "max_support must be an integer, got bool"),
    ({"top_n": 65}, ValueError, "top_n must be from 0 to 64, got 65"),
    ({"top_n": -1}, ValueError, "top_n must be from 0 to 64, got -1"),
    ({"top_n": IDS}, TypeError, "top_n must be an integer, got Tensor"),
    ({"top_k": torch.ones(4)}, ValueError, "top_k must be int32 or int64"),
    ({"top_p": 7}, ValueError, "top_p must be from 0 to 1, got 7"),
    ({"min_p": -0.5}, ValueError, "min_p must be from 0 to 1"),
    ({"seed": 2**64}, ValueError, "seed must fit in int64"),
    ({"seed": False}, TypeError, "seed must be an integer.* got bool"),
    ({"seed": torch.Generator()}, TypeError, "seed must be an integer.* got Generator"),
    ({"offset": -(2**63) - 1}, ValueError, "offset must fit in int64"),
]


@pytest.mark.parametrize(("arguments", "error", "message"), EITHER_OP + LOGP_ONLY)
def test_selected_logp_refuses(arguments, error, message):
    with pytest.raises(error, match=message):
        rollmark.selected_logp(**{"logits": LOGITS, "token_ids": IDS, **arguments})


@pytest.mark.parametrize(("arguments", "error", "message"), EITHER_OP + SAMPLE_ONLY)
def test_sample_refuses(arguments, error, message):
    with pytest.raises(error, match=message):
        rollmark.sample(**{"logits": LOGITS, **arguments})


@pytest.mark.parametrize("left", [0, 170])
@pytest.mark.parametrize("first", [0, 4])
def test_a_storage_that_was_freed_or_shrunk_is_refused(device, first, left):
    logits = peaked(8, 10, device=device).requires_grad_().clone()[first:]
    ids = ids_for(logits)
    loss = rollmark.selected_logp(logits, ids).sum()
    logits.untyped_storage().resize_(left)
    for call in (
        loss.backward,
        lambda: rollmark.selected_logp(logits, ids),
        lambda: rollmark.selected_logp(logits.detach(), ids),
        lambda: rollmark.sample(logits),
    ):
        with pytest.raises(
            ValueError, match=f"logits must have a storage of 320 bytes .* to {left}"
        ):
            call()


def test_mixed_devices_are_refused(cuda):
    with pytest.raises(ValueError, match="token_ids must be on device cuda:0, got cpu"):
        rollmark.selected_logp(LOGITS.to(cuda), IDS)
    with pytest.raises(ValueError, match="seed must be on device cpu, got cuda:0"):
        rollmark.sample(LOGITS, seed=IDS.to(cuda))


@pytest.mark.parametrize("two", [2, np.int64(2), np.float32(2), np.float64(2), torch.tensor(2.0)])
def test_a_temperature_in_any_form(two):
    expected = rollmark.selected_logp(LOGITS, IDS, temperature=2.0)
    assert_same_bits(rollmark.selected_logp(LOGITS, IDS, temperature=two), expected)


def test_numpy_integers():
    expected = rollmark.sample(LOGITS, top_k=3, seed=1, offset=2, vocab_size=9)
    top_k, seed, offset, vocab_size = np.array([3, 1, 2, 9])
    drawn = rollmark.sample(LOGITS, top_k=top_k, seed=seed, offset=offset, vocab_size=vocab_size)
    assert_same_bits(drawn.logp, expected.logp)
