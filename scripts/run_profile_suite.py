#!/usr/bin/env python3
"""`rollmark run` with these arguments. Builds first, if the build is missing or out of date."""

import os
import signal
import sys

from bootstrap import prepare
from bootstrap.common import PROGRAM, Purpose

if __name__ == "__main__":
    prepare(Purpose.RUN, quick=True)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    # RL-Kernel's script of this name writes both reports unasked, and its users' scripts read them.
    os.execv(PROGRAM, [str(PROGRAM), "run", "--csv", "--json", *sys.argv[1:]])
