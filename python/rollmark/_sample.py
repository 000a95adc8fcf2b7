"""`sample`: the public function, its op, and where its seed comes from."""

import numbers
import threading
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, overload

import torch
from torch import Tensor

from . import _C
from ._allocation import per_row
from ._arguments import integer, integer_per_row, real, real_per_row, tensor
from ._library import LIBRARY, define, is_plain, returns
from ._outputs import with_placeholders

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Sample(NamedTuple):
    """One value per row. A row that cannot be sampled has token -1 and NaN."""

    token: Tensor
    """int64."""
    logp: Tensor
    """float32, under the distribution that was really sampled."""
    unfiltered_logp: Tensor
    """float32: the very bits that `selected_logp` gives for the token at that temperature."""


class RankedSample(NamedTuple):
    """What `sample` gives with `max_support` or `top_n`. A pair that was not asked for is None."""

    token: Tensor
    logp: Tensor
    unfiltered_logp: Tensor
    support: Any
    """int32 [..., max_support]: the ids that could be drawn, likeliest first, then -1."""
    support_size: Any
    """int32: how many tokens the filters kept, which may exceed `max_support`."""
    top_tokens: Any
    """int64 [..., top_n]: the likeliest ids, lowest first among equals; -1 past the vocabulary."""
    top_logp: Any
    """float32 [..., top_n]: the very bits that `selected_logp` gives for them; -inf for -1."""


class _Settings(TypedDict, total=False):
    temperature: float | Tensor
    top_k: int | Tensor | None
    top_p: float | Tensor | None
    min_p: float | Tensor | None
    seed: int | Tensor | None
    offset: int | Tensor | None
    scale: float
    softcap: float | None
    vocab_size: int | None


@overload
def sample(
    logits: Tensor,
    *,
    max_support: Literal[0] = 0,
    top_n: Literal[0] = 0,
    **settings: "Unpack[_Settings]",
) -> Sample: ...
@overload
def sample(
    logits: Tensor, *, max_support: int = 0, top_n: int = 0, **settings: "Unpack[_Settings]"
) -> RankedSample: ...
def sample(
    logits: Tensor,
    *,
    temperature: float | Tensor = 1.0,
    top_k: int | Tensor | None = 0,
    top_p: float | Tensor | None = 1.0,
    min_p: float | Tensor | None = 0.0,
    seed: int | Tensor | None = None,
    offset: int | Tensor | None = None,
    scale: float = 1.0,
    softcap: float | None = None,
    vocab_size: int | None = None,
    max_support: int = 0,
    top_n: int = 0,
) -> Sample | RankedSample:
    """Draws a token for each row of logits, exactly, and never waits for the device.

    The order is scale, soft cap, temperature, top-k, top-p, min-p. Equal logits are kept or dropped
    together, and the largest always stays. A setting that takes a tensor takes one on the logits'
    device, with a value per row. A row with no finite logit, with a NaN or +inf, or with a
    per-row setting out of range gives token -1 and NaN. The outputs have no gradient. None turns
    a filter off.

    Args:
        logits: [..., V] in float16, bfloat16 or float32, with any strides.
        temperature: At least 0. Zero takes the largest logit, lowest id first.
        top_k: Keeps a token if fewer than k logits are strictly larger. Zero or less is off.
        top_p: Keeps a token if the top-k survivors strictly above it hold less than this share.
        min_p: Keeps a token whose probability is at least this share of the largest.
        seed: With one seed per row, a token does not depend on the batch around its row. A single
            seed gives each row its own stream. None follows `torch.manual_seed`, and draws afresh
            at each call and each CUDA graph replay.
        offset: The position in the seed's stream, such as the decode step. With a seed and no
            offset, a hash of the row's logits serves, which takes one more read of them.
        scale: The model's factor on its logits, above 0.
        softcap: Logits become `softcap * tanh(logits / softcap)`.
        vocab_size: Columns from here on are padding.
        max_support: Up to 1024. Adds `support` and `support_size`. Where the filters keep more
            tokens than this, the draw is among the likeliest that fit, lowest id first.
        top_n: Up to 64. Adds `top_tokens` and `top_logp`, which no filter changes.
    """
    tensor("logits", logits)
    temperatures, temperature = real_per_row("temperature", temperature)
    top_ks, top_k = integer_per_row("top_k", 0 if top_k is None else top_k)
    top_ps, top_p = real_per_row("top_p", 1.0 if top_p is None else top_p)
    min_ps, min_p = real_per_row("min_p", 0.0 if min_p is None else min_p)
    max_support = _length("max_support", max_support, _C.MAX_SUPPORT)
    top_n = _length("top_n", top_n, _C.MAX_TOP_N)
    if offset is None and seed is None:
        offset = 0  # A fresh seed needs no hash to make the draw independent.
    offsets, offset = (None, None) if offset is None else integer_per_row("offset", offset)
    seeds, scalar_seed = (None, 0) if seed is None else _given_seed(seed)
    plain = is_plain(logits, temperatures, top_ks, top_ps, min_ps, seeds, offsets)
    if seed is None:
        seeds, scalar_seed = _fresh_seed(logits, plain)
    options = (
        temperatures, temperature, top_ks, top_k, top_ps, top_p, min_ps, min_p,
        seeds, scalar_seed, offsets, offset,
        None if softcap is None else real("softcap", softcap),
        None if vocab_size is None else integer("vocab_size", vocab_size),
        real("scale", scale),
    )  # fmt: skip
    if not (max_support or top_n):
        return _draw(logits, options) if plain else Sample(*_SAMPLE(logits, *options))
    if plain:
        return _draw_ranked(logits, max_support, top_n, options)
    drawn = RankedSample(*_SAMPLE_RANKED(logits, max_support, top_n, *options))
    return RankedSample(
        *drawn[:3],
        drawn.support if max_support else None,
        drawn.support_size if max_support else None,
        drawn.top_tokens if top_n else None,
        drawn.top_logp if top_n else None,
    )


def _length(name: str, value: object, most: int) -> int:
    """Checked here, since it sizes an output before C++ sees it."""
    length = value if type(value) is int else integer(name, value)
    if not 0 <= length <= most:
        raise ValueError(f"sample: {name} must be from 0 to {most}, got {length}")
    return length


def _given_seed(seed: Any) -> tuple[Tensor | None, int]:
    if isinstance(seed, Tensor):
        return seed, 0
    is_integer = type(seed) is int or isinstance(seed, numbers.Integral)
    # Unsigned 64-bit seeds, such as torch.initial_seed() and hashes, keep their bits.
    if is_integer and 2**63 - 1 < seed < 2**64:
        seed = int(seed) - 2**64
    return integer_per_row("seed", seed)


_GENERATOR_LOCK = threading.Lock()


def _fresh_seed(logits: Tensor, plain: bool) -> tuple[Tensor | None, int]:
    """A seed from PyTorch's generator for the logits' device."""
    if not (plain and logits.is_cuda) or torch.cuda.is_current_stream_capturing():
        # A graph must hold the draw itself, or every run of it would repeat one seed.
        return torch.randint(2**62, (), device=logits.device), 0
    # A CUDA generator's state is on the host, so stepping it saves a kernel launch.
    generator = torch.cuda.default_generators[logits.get_device()]
    with _GENERATOR_LOCK:
        position = generator.get_offset() + 4  # The smallest step that it takes.
        generator.set_offset(position)
    # An odd multiplier gives each position its own key, apart from PyTorch's own Philox streams.
    return None, (generator.initial_seed() + position * 0x9E3779B97F4A7C15) % 2**64 - 2**63


def _allocate(logits: Tensor) -> Sample:
    empty, size, stride = per_row(logits)
    return Sample(
        empty(size, stride, torch.int64),
        empty(size, stride, torch.float32),
        empty(size, stride, torch.float32),
    )


def _draw(logits: Tensor, options: tuple[object, ...]) -> Sample:
    outputs = _allocate(logits)
    _C.sample(logits, outputs, options, 0, 0, torch.get_num_threads())
    return outputs


def _allocate_ranked(logits: Tensor, max_support: int, top_n: int) -> RankedSample:
    drawn = _allocate(logits)
    rows, empty = drawn.token.shape, drawn.token.new_empty
    return RankedSample(
        *drawn,
        empty((*rows, max_support), dtype=torch.int32) if max_support else None,
        empty(rows, dtype=torch.int32) if max_support else None,
        empty((*rows, top_n)) if top_n else None,
        empty((*rows, top_n), dtype=torch.float32) if top_n else None,
    )


def _draw_ranked(
    logits: Tensor, max_support: int, top_n: int, options: tuple[object, ...]
) -> RankedSample:
    outputs = _allocate_ranked(logits, max_support, top_n)
    _C.sample(logits, outputs, options, max_support, top_n, torch.get_num_threads())
    return outputs


_OPTIONS_SCHEMA = (
    "Tensor? temperatures, float temperature, Tensor? top_ks, SymInt top_k, "
    "Tensor? top_ps, float top_p, Tensor? min_ps, float min_p, Tensor? seeds, SymInt seed, "
    "Tensor? offsets, SymInt? offset, float? softcap, SymInt? vocab_size, float scale"
)
_SAMPLE = define(
    f"sample(Tensor logits, {_OPTIONS_SCHEMA}) -> {returns(Sample._fields)}",
    lambda logits, *options: tuple(_draw(logits, options)),
    lambda logits, *_: tuple(_allocate(logits)),
)
_SAMPLE_RANKED = define(
    f"sample_ranked(Tensor logits, SymInt max_support, SymInt top_n, {_OPTIONS_SCHEMA}) "
    f"-> {returns(RankedSample._fields)}",
    lambda logits, support, n, *options: with_placeholders(
        _draw_ranked(logits, support, n, options)
    ),
    lambda logits, support, n, *_: with_placeholders(_allocate_ranked(logits, support, n)),
)
for _name in ("sample", "sample_ranked"):
    LIBRARY.impl(_name, torch.library.fallthrough_kernel, "Autograd")  # type: ignore[no-untyped-call]
