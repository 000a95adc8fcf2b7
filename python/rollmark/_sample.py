"""`sample`, and the settings, seeds and outputs that `linear_sample` shares with it."""

import numbers
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, overload

import torch
from torch import Tensor

from . import _C
from ._allocation import per_row
from ._arguments import integer, integer_per_row, local_tensor, real, real_per_row
from ._library import LIBRARY, define, is_plain, returns

if TYPE_CHECKING:
    from typing_extensions import Unpack

OPTIONS_SCHEMA = (
    "Tensor? temperatures, float temperature, Tensor? top_ks, SymInt top_k, "
    "Tensor? top_ps, float top_p, Tensor? min_ps, float min_p, Tensor? seeds, SymInt seed, "
    "Tensor? offsets, SymInt? offset, float? softcap, SymInt? vocab_size, float scale, "
    "SymInt max_support, SymInt top_n"
)
Options = tuple[Any, ...]


class Sample(NamedTuple):
    """One value per row. A row that cannot be sampled has token -1 and NaN."""

    token: Tensor
    """int64."""
    logp: Tensor
    """float32, under the distribution that was really sampled."""
    unfiltered_logp: Tensor
    """float32, with no filter: what the trainer computes for the token at that temperature."""


class RankedSample(NamedTuple):
    """What a sampler gives with `max_support` or `top_n`. A pair that was not asked for is None."""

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
    """float32 [..., top_n]: as `unfiltered_logp`, for those ids; -inf for -1."""


Draw = Callable[..., Sample | RankedSample]


class Settings(TypedDict, total=False):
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
    **settings: "Unpack[Settings]",
) -> Sample: ...
@overload
def sample(
    logits: Tensor, *, max_support: int = 0, top_n: int = 0, **settings: "Unpack[Settings]"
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
    a filter off. `unfiltered_logp` and `top_logp` have the very bits of `selected_logp`.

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
    logits = local_tensor("logits", logits)
    options, plain = sample_options(
        "sample", (logits,),
        temperature, top_k, top_p, min_p, seed, offset, scale, softcap, vocab_size,
        max_support, top_n,
    )  # fmt: skip
    return _draw(logits, options) if plain else _DISPATCH(logits, options)


def sample_options(
    op: str,
    operands: tuple[Any, ...],
    temperature: object,
    top_k: object,
    top_p: object,
    min_p: object,
    seed: object,
    offset: object,
    scale: object,
    softcap: object,
    vocab_size: object,
    max_support: object,
    top_n: object,
) -> tuple[Options, bool]:
    """The settings in the order of OPTIONS_SCHEMA, and whether the call is plain."""
    temperatures, temperature = real_per_row("temperature", temperature)
    top_ks, top_k = integer_per_row("top_k", 0 if top_k is None else top_k)
    top_ps, top_p = real_per_row("top_p", 1.0 if top_p is None else top_p)
    min_ps, min_p = real_per_row("min_p", 0.0 if min_p is None else min_p)
    max_support = _length(op, "max_support", max_support, _C.MAX_SUPPORT)
    top_n = _length(op, "top_n", top_n, _C.MAX_TOP_N)
    if offset is None and seed is None:
        offset = 0  # A fresh seed needs no hash to make the draw independent.
    offsets, offset = (None, None) if offset is None else integer_per_row("offset", offset)
    seeds, scalar_seed = (None, 0) if seed is None else _given_seed(seed)
    plain = is_plain(*operands, temperatures, top_ks, top_ps, min_ps, seeds, offsets)
    if seed is None:
        seeds, scalar_seed = _fresh_seed(operands[0], plain)
    return (
        temperatures, temperature, top_ks, top_k, top_ps, top_p, min_ps, min_p,
        seeds, scalar_seed, offsets, offset,
        None if softcap is None else real("softcap", softcap),
        None if vocab_size is None else integer("vocab_size", vocab_size),
        real("scale", scale), max_support, top_n,
    ), plain  # fmt: skip


def _length(op: str, name: str, value: object, most: int) -> int:
    """Checked here, since it sizes an output before C++ sees it."""
    length = value if type(value) is int else integer(name, value)
    if not 0 <= length <= most:
        raise ValueError(f"{op}: {name} must be from 0 to {most}, got {length}")
    return length


def _given_seed(seed: Any) -> tuple[Tensor | None, int]:
    if isinstance(seed, Tensor):
        return local_tensor("seed", seed), 0
    is_integer = type(seed) is int or isinstance(seed, numbers.Integral)
    # Unsigned 64-bit seeds, such as torch.initial_seed() and hashes, keep their bits.
    if is_integer and 2**63 - 1 < seed < 2**64:
        seed = int(seed) - 2**64
    return integer_per_row("seed", seed)


_GENERATOR_LOCK = threading.Lock()


def _fresh_seed(matrix: Tensor, plain: bool) -> tuple[Tensor | None, int]:
    """A seed from PyTorch's generator for the matrix's device."""
    if not (plain and matrix.is_cuda) or torch.cuda.is_current_stream_capturing():
        # A graph must hold the draw itself, or every run of it would repeat one seed.
        return torch.randint(2**62, (), device=matrix.device), 0
    # A CUDA generator's state is on the host, so stepping it saves a kernel launch.
    generator = torch.cuda.default_generators[matrix.get_device()]
    with _GENERATOR_LOCK:
        position = generator.get_offset() + 4  # The smallest step that it takes.
        generator.set_offset(position)
    # An odd multiplier gives each position its own key, apart from PyTorch's own Philox streams.
    return None, (generator.initial_seed() + position * 0x9E3779B97F4A7C15) % 2**64 - 2**63


def allocate(matrix: Tensor, options: Options) -> Sample | RankedSample:
    empty, size, stride = per_row(matrix)
    token = empty(size, stride, torch.int64)
    logp, unfiltered_logp = empty(size, stride, torch.float32), empty(size, stride, torch.float32)
    max_support, top_n = options[-2:]
    if not (max_support or top_n):
        return Sample(token, logp, unfiltered_logp)
    return RankedSample(
        token,
        logp,
        unfiltered_logp,
        token.new_empty((*size, max_support), dtype=torch.int32) if max_support else None,
        empty(size, stride, torch.int32) if max_support else None,
        token.new_empty((*size, top_n)) if top_n else None,
        logp.new_empty((*size, top_n)) if top_n else None,
    )


def define_sampler(name: str, operands: str, draw: Draw) -> Draw:
    """Registers `draw(*operands, options)` as an op for each kind of result.

    Returns a function like `draw` that goes through the dispatcher.
    """
    count = len(operands.split(","))

    def register(op: str, fields: tuple[str, ...]) -> Any:
        registered = define(
            f"{op}({operands}, {OPTIONS_SCHEMA}) -> {returns(fields)}",
            lambda *arguments: tuple(draw(*arguments[:count], arguments[count:])),
            lambda *arguments: tuple(allocate(arguments[0], arguments[count:])),
        )
        LIBRARY.impl(op, torch.library.fallthrough_kernel, "Autograd")  # type: ignore[no-untyped-call]
        return registered

    unranked = register(name, Sample._fields)
    ranked = register(f"{name}_ranked", RankedSample._fields)

    def dispatch(*arguments: Any) -> Sample | RankedSample:
        *given, options = arguments
        max_support, top_n = options[-2:]
        if max_support or top_n:
            return RankedSample(*ranked(*given, *options))
        return Sample(*unranked(*given, *options))

    return dispatch


def _draw(logits: Tensor, options: Options) -> Sample | RankedSample:
    outputs = allocate(logits, options)
    _C.sample(logits, outputs, options, torch.get_num_threads())
    return outputs


_DISPATCH = define_sampler("sample", "Tensor logits", _draw)
