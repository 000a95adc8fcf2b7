from collections.abc import Callable

from torch import Tensor

from ._head import Head
from ._linear_cache import Cache, Training
from ._linear_ops import Gradients
from ._outputs import Outputs, Upstream
from ._sample import RankedSample, Sample

__version__: str
SUMMARY_FLOATS: int
MAX_SUPPORT: int
MAX_TOP_N: int

def attach(tensor_type: type[Tensor], /) -> None: ...
def check_storage(op: str, name: str, tensor: Tensor, /) -> None: ...
def selected_logp(
    logits: Tensor,
    token_ids: Tensor,
    outputs: Outputs,
    options: tuple[object, ...],
    threads: int,
    /,
) -> None: ...
def selected_logp_backward(
    logits: Tensor,
    token_ids: Tensor,
    summary: Tensor,
    upstream: Upstream,
    grad_logits: Tensor,
    options: tuple[object, ...],
    threads: int,
    /,
) -> None: ...
def linear_logp(
    inputs: Head,
    token_ids: Tensor,
    outputs: Outputs,
    cache: Cache,
    options: tuple[object, ...],
    reserve: Callable[[int], Tensor],
    threads: int,
    /,
) -> None: ...
def linear_logp_backward(
    inputs: Head,
    token_ids: Tensor,
    summary: Tensor,
    cache: Cache,
    upstream: Upstream,
    gradients: Gradients,
    options: tuple[object, ...],
    reserve: Callable[[int], Tensor],
    threads: int,
    /,
) -> None: ...
def plan_linear_cache(inputs: Head, training: Training, /) -> tuple[int, bool, bool]: ...
def plan_dense_linear_cache(
    gpu: int, tokens: int, vocab: int, hidden: int, training: Training, /
) -> tuple[int, bool, bool]: ...
def linear_logp_path(inputs: Head, /) -> str: ...
def sample(
    logits: Tensor,
    outputs: Sample | RankedSample,
    options: tuple[object, ...],
    max_support: int,
    top_n: int,
    threads: int,
    /,
) -> None: ...
def profile_json(name_or_path: bytes, /) -> str: ...
def config_profile_json(config: str, /) -> str: ...
