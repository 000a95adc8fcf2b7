"""The `rollmark` command of an installed wheel."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    """Becomes the program in this package, with this interpreter for its Python workers."""
    program = Path(__file__).parent / "bin" / "rollmark"
    os.environ.setdefault("ROLLMARK_PYTHON", sys.executable)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    os.execv(program, [str(program), *sys.argv[1:]])
