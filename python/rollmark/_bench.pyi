from collections.abc import Callable

from .bench.device import TorchDevice

def serve(
    descriptor: int, device: str, open_device: Callable[[str, int], TorchDevice], /
) -> None: ...
