from collections.abc import Callable

from torch import Tensor

from ._head import Head
from ._linear_cache import Cache, Training
from ._linear_ops import Gradients
from ._outputs import Saved, Scores, Upstream
from ._sample import RankedSample, Sample
from ._shards import Shards

__version__: str
commit: str
dirty: bool
SUMMARY_FLOATS: int
MAX_IDS: int
MAX_SUPPORT: int
MAX_TOP_N: int

def attach(tensor_type: type[Tensor], /) -> None: ...
def check_storage(op: str, name: str, tensor: Tensor, /) -> None: ...
def score(
    logits: Tensor,
    token_ids: Tensor,
    scores: Scores,
    saved: Saved,
    options: tuple[object, ...],
    shards: Shards | None,
    threads: int,
    /,
) -> None: ...
def score_backward(
    logits: Tensor,
    token_ids: Tensor,
    saved: Saved,
    upstream: Upstream,
    grad_logits: Tensor,
    options: tuple[object, ...],
    reserve: Callable[[int], Tensor],
    threads: int,
    /,
) -> None: ...
def linear_score(
    inputs: Head,
    token_ids: Tensor,
    scores: Scores,
    saved: Saved,
    cache: Cache,
    options: tuple[object, ...],
    shards: Shards | None,
    reserve: Callable[[int], Tensor],
    threads: int,
    /,
) -> None: ...
def linear_score_backward(
    inputs: Head,
    token_ids: Tensor,
    saved: Saved,
    cache: Cache,
    upstream: Upstream,
    gradients: Gradients,
    options: tuple[object, ...],
    reserve: Callable[[int], Tensor],
    threads: int,
    /,
) -> None: ...
def plan_linear_cache(
    inputs: Head, training: Training, can_lend: bool, /
) -> tuple[int, bool, bool]: ...
def linear_cache_growth(
    gpu: int, vocab: int, hidden: int, training: Training, /
) -> tuple[int, int, int, bool]: ...
def linear_logp_path(inputs: Head, /) -> str: ...
def sample(
    logits: Tensor, outputs: Sample | RankedSample, options: tuple[object, ...], threads: int, /
) -> None: ...
def linear_sample(
    inputs: Head,
    outputs: Sample | RankedSample,
    options: tuple[object, ...],
    reserve: Callable[[int], Tensor],
    threads: int,
    /,
) -> None: ...
def profile_json(name_or_path: bytes, /) -> str: ...
def config_profile_json(config: str, /) -> str: ...
