"""The worker that `rollmark run` starts for providers written in Python."""

import argparse
import os
from typing import TYPE_CHECKING

from . import _bench
from .bench.errors import Unavailable, missing_pytorch
from .bench.garbage import importing

if TYPE_CHECKING:
    from .bench.device import TorchDevice


def open_device(kind: str, index: int) -> "TorchDevice":
    """PyTorch is imported only here, so that a worker without it can still say so."""
    try:
        with importing():
            from .bench.device import TorchDevice
    except Exception as error:
        raise Unavailable(missing_pytorch(error)) from None
    return TorchDevice(kind, index)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m rollmark.worker", description=__doc__)
    parser.add_argument("--fd", type=int, required=True, help="the socket to the supervisor")
    parser.add_argument("--device", default="cpu", help="the device to measure on")
    arguments = parser.parse_args()
    # A pool of compiler processes would still be starting up while the first case is timed.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    try:
        _bench.serve(arguments.fd, arguments.device, open_device)
    except ValueError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
