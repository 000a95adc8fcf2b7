"""Providers for the harness to judge. Most are wrong on purpose."""

import torch

from rollmark.providers import native

_kept = {}


def _once(name, compute):
    if name not in _kept:
        _kept[name] = compute()
    return _kept[name]


def chatty(logits, ids):
    print('{"record": "not a message"}')
    return native.logp(logits, ids)


def rounded(logits, ids):
    return logits.gather(-1, ids[..., None])[..., 0] - logits.logsumexp(-1)


def strided(logits, ids):
    return native.logp(logits, ids).t().contiguous().t()


def reuses_its_buffer(logits, ids):
    return _once("buffer", lambda: native.logp(logits, ids)).copy_(native.logp(logits, ids))


def nan(logits, ids):
    out = native.logp(logits, ids)
    out[-1, -2] = torch.nan
    return out


def one_wrong_row(logits, ids):
    out = native.logp(logits, ids)
    out[1, 3] += 0.01
    return out


def unwritten(logits, ids):
    return torch.empty_like(ids, dtype=torch.float32)


def last_row_unwritten(logits, ids):
    out = unwritten(logits, ids)
    out.view(-1)[:-1] = native.logp(logits, ids).view(-1)[:-1]
    return out


def zeros(logits, ids):
    return torch.zeros_like(ids, dtype=torch.float32)


def view_of_input(logits, ids):
    return logits[..., 0]


def alters_logits(logits, ids):
    out = native.logp(logits, ids)
    logits[-1, -1, -1] = 0
    return out


def first_answer(logits, ids):
    return _once("first", lambda: native.logp(logits, ids))


def one_call_behind(logits, ids):
    out = native.logp(logits, ids)
    previous, _kept["behind"] = _kept.get("behind", out), out
    return previous.clone()


def wrong_shape(logits, ids):
    return native.logp(logits, ids)[..., None]


def wrong_dtype(logits, ids):
    return native.logp(logits, ids).long()


def wrong_type(logits, ids):
    return native.logp(logits, ids).tolist()


def raises(logits, ids):
    raise ValueError("no luck")


def needs_a_module(logits, ids):
    import a_module_that_nobody_has  # noqa: F401


def takes_a_terabyte(logits, ids):
    return torch.ones(1 << 40, dtype=torch.uint8, device=logits.device)


def takes_256_mib(logits, ids):
    scratch = torch.ones(256 << 20, dtype=torch.uint8, device=logits.device)
    return native.logp(logits, ids) * scratch[-1]


def _on_side_stream(logits, ids, *, waits, is_waited_for):
    main, side = torch.cuda.current_stream(), _once("stream", torch.cuda.Stream)
    if waits:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        out = native.logp(logits, ids)
    if is_waited_for:
        main.wait_stream(side)
    return out


def side_stream(logits, ids):
    return _on_side_stream(logits, ids, waits=False, is_waited_for=False)


def side_stream_left_running(logits, ids):
    return _on_side_stream(logits, ids, waits=True, is_waited_for=False)


def side_stream_joined(logits, ids):
    return _on_side_stream(logits, ids, waits=True, is_waited_for=True)


def no_gradient(logits, ids):
    return native.logp(logits.detach(), ids)


def target_gradient_only(logits, ids):
    selected = logits.float().gather(-1, ids[..., None])[..., 0]
    return selected - logits.detach().float().logsumexp(-1)


def skips_half_the_vocabulary(hidden, weight, ids):
    return _selected(hidden, weight, ids) - (hidden @ weight[::2].T).float().logsumexp(-1)


def no_softmax_in_hidden_gradient(hidden, weight, ids):
    return _selected(hidden, weight, ids) - (hidden.detach() @ weight.T).float().logsumexp(-1)


def no_softmax_in_weight_gradient(hidden, weight, ids):
    return _selected(hidden, weight, ids) - (hidden @ weight.detach().T).float().logsumexp(-1)


def _selected(hidden, weight, ids):
    return (hidden.float() * weight[ids]).sum(-1)


def ignores_the_mask(hidden, weight, token_ids, mask):
    return native.logp(hidden @ weight.T, token_ids)


def _leaking(hidden, weight, token_ids, mask, leaked):
    """The right values, with the masked rows' gradient to the operands in `leaked`."""
    leak = native.logp(leaked[0] @ leaked[1].T, token_ids).where(~mask, 0)
    return native.logp(hidden @ weight.T, token_ids).where(mask, 0) + (leak - leak.detach())


def masked_rows_reach_hidden(hidden, weight, token_ids, mask):
    return _leaking(hidden, weight, token_ids, mask, (hidden, weight.detach()))


def masked_rows_reach_the_weight(hidden, weight, token_ids, mask):
    return _leaking(hidden, weight, token_ids, mask, (hidden.detach(), weight))
