"""The harness speaks of memory by address. This finds the tensors behind those addresses."""

import ctypes
import weakref

import torch
from torch import Tensor

_known: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()


def address_of(tensor: Tensor) -> int:
    """Where a contiguous tensor starts. For as long as it lives, `bytes_at` leads back to it."""
    _known[id(tensor)] = tensor
    return tensor.data_ptr()


def bytes_at(address: int, count: int) -> Tensor:
    """A view of part of a known tensor; any other address is the host's."""
    for tensor in list(_known.values()):
        start = address - tensor.data_ptr()
        if 0 <= start <= tensor.nbytes - count:
            return tensor.data.view(-1).view(torch.uint8)[start : start + count]
    return torch.frombuffer((ctypes.c_char * count).from_address(address), dtype=torch.uint8)
