from collections.abc import Callable

from torch import Tensor

from ._linear import Gradients, Head
from ._outputs import Outputs, Upstream
from ._sample import Sample

__version__: str
SUMMARY_FLOATS: int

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
    options: tuple[object, ...],
    reserve: Callable[[int], Tensor],
    threads: int,
    /,
) -> None: ...
def linear_logp_backward(
    inputs: Head,
    token_ids: Tensor,
    summary: Tensor,
    upstream: Upstream,
    gradients: Gradients,
    options: tuple[object, ...],
    reserve: Callable[[int], Tensor],
    threads: int,
    /,
) -> None: ...
def linear_logp_path(inputs: Head, /) -> str: ...
def sample(
    logits: Tensor, outputs: Sample, options: tuple[object, ...], threads: int, /
) -> None: ...
def profile_json(name_or_path: bytes, /) -> str: ...
def config_profile_json(config: str, /) -> str: ...
