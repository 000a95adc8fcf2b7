"""Rollmark's own PyTorch ops, measured as any user's functions are.

    rollmark run --workloads logp-fused --provider examples/rollmark_ops.py:ops_logp

`fused` calls the kernel from C++ and `ops_logp` calls it from Python. On a GPU their latencies
agree, and `call_ms` shows what the Python layer costs.
"""

import rollmark


def ops_logp(logits, token_ids):
    return rollmark.selected_logp(logits, token_ids)


def ops_entropy(logits, token_ids):
    """Computes the entropy too, to show what that costs."""
    return rollmark.selected_logp(logits, token_ids, return_entropy=True)[0]


def ops_sample(logits, **settings):
    return rollmark.sample(logits, **settings).token
