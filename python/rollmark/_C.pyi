from torch import Tensor

def attach(tensor_type: type[Tensor], /) -> None: ...
def selected_logp(
    logits: Tensor,
    token_ids: Tensor,
    outputs: tuple[Tensor, Tensor | None, Tensor | None],
    options: tuple[object, ...],
    threads: int,
    /,
) -> None: ...
def selected_logp_backward(
    logits: Tensor,
    token_ids: Tensor,
    summary: Tensor,
    upstream: tuple[Tensor | None, Tensor | None],
    grad_logits: Tensor,
    options: tuple[object, ...],
    threads: int,
    /,
) -> None: ...
def sample(
    logits: Tensor,
    outputs: tuple[Tensor, Tensor, Tensor],
    options: tuple[object, ...],
    threads: int,
    /,
) -> None: ...
def profile_json(name_or_path: bytes, /) -> str: ...
