#!/usr/bin/env python3
"""Installs what is missing and builds: the first step of `make run`, `make test` and CI."""

import argparse

from bootstrap import prepare, system
from bootstrap.common import Purpose

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("purpose", choices=[purpose.name.lower() for purpose in Purpose])
    parser.add_argument("--system-only", action="store_true", help="only install Debian's packages")
    arguments = parser.parse_args()
    purpose = Purpose[arguments.purpose.upper()]
    if arguments.system_only:
        system.install_missing(purpose)
    else:
        prepare(purpose)
