"""Samplers for the harness to judge. All but the first four are wrong on purpose."""

import itertools

import torch

from rollmark.providers import native

_calls = itertools.count()


def _kept(logits, temperature, top_k, top_p):
    """Probabilities after the filters, in the order of the columns."""
    scaled = logits.float() / temperature
    if 0 < top_k < scaled.shape[-1]:
        scaled = scaled.masked_fill(scaled < scaled.topk(top_k).values[:, -1:], -torch.inf)
    probs = scaled.softmax(-1)
    if top_p < 1:
        ordered, ids = probs.sort(descending=True)
        probs = probs.scatter(-1, ids, ordered.masked_fill(ordered.cumsum(-1) - ordered > top_p, 0))
    return probs


def _inverse_cdf(probs, uniform):
    running = probs.double().cumsum(-1)
    return torch.searchsorted(running, uniform.to(running) * running[:, -1:], right=True)[:, 0]


def inverse_cdf(logits, **settings):
    return _inverse_cdf(_kept(logits, **settings), torch.rand(len(logits), 1))


def gumbel(logits, **settings):
    logps = _kept(logits, **settings).log()
    return (logps - torch.empty_like(logps).exponential_().log()).argmax(-1).int()


def in_16_bits(logits, *, temperature, top_k, top_p):
    scaled = logits / temperature
    if top_k:
        scaled = scaled.masked_fill(scaled < scaled.topk(top_k).values[:, -1:], -torch.inf)
    probs, ids = scaled.softmax(-1).sort(descending=True)
    if top_p < 1:
        probs = probs.masked_fill(probs.float().cumsum(-1).to(probs.dtype) - probs > top_p, 0)
    return ids.gather(-1, probs.float().multinomial(1))[:, 0]


def rejection(logits, *, temperature, top_k, top_p):
    """Draws from what top-k keeps, and again where too much of the mass lies above the token."""
    probs = _kept(logits, temperature, top_k, 1)
    token = probs.multinomial(1)
    while (again := (probs * (probs > probs.gather(-1, token))).sum(-1) > top_p + 1e-6).any():
        token[again] = probs[again].multinomial(1)
    return token[:, 0]


def argmax(logits, **settings):
    return logits.argmax(-1)


def argmax_above_1024_columns(logits, **settings):
    return logits.argmax(-1) if logits.shape[-1] > 1024 else native.sampling(logits, **settings)


def hidden_top_256(logits, *, top_k, **settings):
    return native.sampling(logits, top_k=min(top_k or 256, 256), **settings)


def one_uniform_for_all_rows(logits, **settings):
    return _inverse_cdf(_kept(logits, **settings), torch.rand(1, 1))


def _stream(first, count):
    """Random numbers from that place in one fixed sequence."""
    return torch.rand(first + count, 1, generator=torch.Generator().manual_seed(0))[first:]


def never_advances_its_offset(logits, **settings):
    return _inverse_cdf(_kept(logits, **settings), _stream(0, len(logits)))


def advances_its_offset_by_one(logits, **settings):
    return _inverse_cdf(_kept(logits, **settings), _stream(next(_calls), len(logits)))


def top_p_before_temperature(logits, *, temperature, **filters):
    return (_kept(logits, 1, **filters) ** (1 / temperature)).multinomial(1)[:, 0]


def top_p_before_top_k(logits, *, temperature, top_k, top_p):
    nucleus = _kept(logits, temperature, 0, top_p)
    return _kept(nucleus.log(), 1, top_k, 1).multinomial(1)[:, 0]


def drops_the_token_that_crosses_top_p(logits, *, temperature, top_k, top_p):
    probs, ids = _kept(logits, temperature, top_k, 1).sort(descending=True)
    noise = torch.empty_like(probs).exponential_().log()
    scores = probs.log().masked_fill(probs.cumsum(-1) > top_p, -1e4) - noise
    return ids.gather(-1, scores.argmax(-1, keepdim=True))[:, 0]


def forgets_to_normalise_after_top_p(logits, **settings):
    passed = _kept(logits, **settings).cumsum(-1) > torch.rand_like(logits[:, :1].float())
    return passed.int().argmax(-1).where(passed[:, -1], logits.argmax(-1))


def skips_the_last_columns(logits, **settings):
    return native.sampling(logits[:, : logits.shape[-1] // 8 * 8], **settings)


def does_not_subtract_the_maximum(logits, *, temperature, top_k, top_p):
    weights = (logits.float() / temperature).exp()
    return (weights / torch.empty_like(weights).exponential_()).nan_to_num(0, 0).argmax(-1)


def pads_with_zeros(logits, **settings):
    padded = torch.nn.functional.pad(logits, (0, -logits.shape[-1] % 128))
    token = native.sampling(padded, **settings)
    return token.clamp(max=logits.shape[-1] - 1)


def reads_the_first_row(logits, **settings):
    return native.sampling(logits[:1].expand_as(logits), **settings)


def uniform_noise_for_gumbel(logits, **settings):
    probs = _kept(logits, **settings)
    return (probs * torch.rand_like(probs)).argmax(-1)


def ignores_temperature(logits, **settings):
    return native.sampling(logits, **{**settings, "temperature": 1})


def ignores_top_k(logits, **settings):
    return native.sampling(logits, **{**settings, "top_k": 0})


def ignores_top_p(logits, **settings):
    return native.sampling(logits, **{**settings, "top_p": 1})


def past_the_vocabulary(logits, **settings):
    return native.sampling(logits, **settings) + logits.shape[-1]


def support_ignores_top_p(logits, **settings):
    token, _ = native.sampling(logits, **settings)
    return token, logits.topk(settings["support"]).indices


def draws_outside_a_short_support(logits, *, support, **settings):
    _, ids = native.sampling(logits, support=support, **settings)
    return native.sampling(logits, **settings), ids


def top_logp_ignores_temperature(logits, *, top_n, **settings):
    top = logits.float().log_softmax(-1).topk(top_n)
    return native.sampling(logits, **settings), top.indices, top.values


def head_skips_the_last_of_hidden(hidden, weight, **settings):
    return native.sampling(hidden[:, :-16] @ weight[:, :-16].T, **settings)


def head_skips_the_last_tile(hidden, weight, **settings):
    return native.sampling(hidden @ weight[: len(weight) // 64 * 64].T, **settings)


def head_keeps_two_of_each_tile(hidden, weight, **settings):
    logits = hidden @ weight.T
    for tile in logits.split(256, -1):
        tile.masked_fill_(tile < tile.topk(2).values[:, -1:], -torch.inf)
    return native.sampling(logits, **settings)
