"""Takes a fresh clone to a built one, with the standard library alone and nothing on stdout."""

import fcntl
import os
import subprocess
import sys

from . import build, environment, system
from .common import BUILD, PROGRAM, Purpose, say


def prepare(purpose: Purpose, *, quick: bool = False) -> None:
    """Installs what is missing, builds, and leaves .venv/bin/rollmark.

    With `quick`, a tree that was prepared before is only brought up to date, in silence: what could
    not be installed then is not tried again.
    """
    try:
        BUILD.mkdir(exist_ok=True)
        with (BUILD / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # torchrun starts several launchers at once.
            _prepare(purpose, quiet=quick and PROGRAM.exists())
    except subprocess.CalledProcessError as error:
        say(f"{os.path.basename(error.cmd[0])} failed: its output above says why.")
        sys.exit(1)
    except OSError as error:
        say(f"cannot build: {error}. See docs/install.md.")
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def _prepare(purpose: Purpose, *, quiet: bool) -> None:
    if not quiet:
        system.install_missing(purpose)
    environment.create()
    if not quiet:
        environment.install_missing(purpose)
    build.build(tests=purpose >= Purpose.TEST, quiet=quiet)
    if not PROGRAM.exists():
        PROGRAM.unlink(missing_ok=True)
        PROGRAM.symlink_to(os.path.relpath(BUILD / "bin" / "rollmark", PROGRAM.parent))
