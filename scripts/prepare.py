#!/usr/bin/env python3
"""Installs what is missing and builds: the first step of `make run`, `make test` and CI."""

import argparse

from bootstrap import prepare
from bootstrap.common import Purpose

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("purpose", choices=[purpose.name.lower() for purpose in Purpose])
    prepare(Purpose[parser.parse_args().purpose.upper()])
