"""Turns DTensors into the plain tensors that the ops take.

Nothing here imports `torch.distributed.tensor` before a DTensor is met, since that is slow.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from ._overwriting import hooks_are_saving


def is_dtensor(value: object) -> bool:
    return isinstance(value, Tensor) and hasattr(value, "placements")


def replicated(name: str, value: Any) -> Any:
    """The local copy of a replicated DTensor. Any other kind of tensor is returned as it is."""
    if not is_dtensor(value):
        return value
    if not all(each.is_replicate() for each in value.placements):
        raise ValueError(
            f"{name} must be replicated, got {value.placements}: redistribute it, or pass "
            "each process's own rows as plain tensors"
        )
    return value.to_local()


def vocabulary_shard(
    name: str, tensor: Any, dim: int, group: Any, start: int
) -> tuple[Tensor, Any, int]:
    """For a DTensor whose `dim` is the vocabulary: the local part, `group` and `vocab_start`."""
    if group is not None or start != 0:
        raise ValueError(f"group and vocab_start come from {name}, a DTensor: leave them out")
    axes = [axis for axis, each in enumerate(tensor.placements) if not each.is_replicate()]
    if not axes:
        return tensor.to_local(), None, 0
    from torch.distributed.tensor import Shard

    placement, mesh = tensor.placements[axes[0]], tensor.device_mesh
    if len(axes) > 1 or type(placement) is not Shard or (placement.dim - dim) % tensor.ndim:
        raise ValueError(
            f"{name} must be sharded along the vocabulary alone, over one dimension of its mesh, "
            f"got {tensor.placements}: redistribute it, or pass plain tensors"
        )
    vocab = tensor.shape[dim]
    width = -(-vocab // mesh.size(axes[0]))  # A DTensor is cut as torch.chunk cuts.
    start = min(width * mesh.get_local_rank(axes[0]), vocab)
    return tensor.to_local(), mesh.get_group(axes[0]), start


def tensor_parallel_head(
    hidden: Any, weight: Any, bias: Any, group: Any, start: int
) -> tuple[Tensor, Tensor, Tensor | None, Any, int]:
    """Where `hidden` is a DTensor: the local hidden, weight and bias, `group` and `vocab_start`."""
    for name, operand in (("weight", weight), ("bias", bias)):
        if is_dtensor(operand) and operand.device_mesh != hidden.device_mesh:
            raise ValueError(
                f"{name} must be on the mesh of hidden, a DTensor. Under FSDP with tensor "
                f"parallelism, pass hidden.full_tensor(), and the {name} is gathered"
            )
    layouts = [x.placements if is_dtensor(x) else "a plain tensor" for x in (weight, bias)]
    if bias is not None and layouts[0] != layouts[1]:
        raise ValueError(f"bias must be placed as the weight is, {layouts[0]}, got {layouts[1]}")
    if is_dtensor(weight):
        weight, group, start = vocabulary_shard("weight", weight, 0, group, start)
        bias = None if bias is None else bias.to_local()
    return replicated("hidden", hidden), weight, bias, group, start


def gathered(parameter: Any) -> Any:
    """The whole of a DTensor, for processes that each have their own tokens, as under FSDP.

    Its gradient is the mean of theirs. Anything but a DTensor is returned as it is.
    """
    if not is_dtensor(parameter):
        return parameter
    if torch.compiler.is_compiling():
        # With symbolic sizes, PyTorch 2.11 gives the gradient wrong strides, and so replicates it.
        torch._dynamo.mark_static(parameter)
        # This has the compiler save the shard for the backward pass, and not the whole.
        return checkpoint(_gather, parameter, use_reentrant=False)
    return _gather(parameter)


def _gather(parameter: Any) -> Any:
    """`full_tensor(grad_placements=...)`, which PyTorch 2.11 cannot compile."""
    from torch.distributed.tensor import Partial, Replicate

    axes = parameter.device_mesh.ndim
    whole = parameter.redistribute(placements=[Replicate()] * axes)
    return whole.to_local(grad_placements=[Partial("avg")] * axes)


def gather_again_for_backward(output: Any, place: int, parameter: Any, dtype: torch.dtype) -> None:
    """Makes the op behind `output` let go of its saved tensor `place`, the gathered `parameter`."""
    # Under checkpointing or offloading, a hook has taken the tensor already.
    if torch.compiler.is_compiling() or output.grad_fn is None or hooks_are_saving():
        return
    version = parameter._version

    def gather(_: None) -> Tensor:
        if parameter._version != version:
            raise RuntimeError("weight was modified by an inplace operation before the backward")
        return parameter.detach().to(dtype).full_tensor()  # type: ignore[no-any-return]

    output.grad_fn._raw_saved_tensors[place].register_hooks(lambda _: None, gather)
