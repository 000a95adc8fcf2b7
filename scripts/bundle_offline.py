#!/usr/bin/env python3
"""Fills .deps/ with what a host needs to build with no network and no git history.

That is the files of Debian's library packages, and a stamp of the commit.
"""

import re
import shutil
import sys
from pathlib import Path

from bootstrap import system
from bootstrap.common import BUNDLE, ROOT, output_of, run, say

WANTED = re.compile(
    r"/usr/(include/|lib/|share/cmake/|share/javascript/chart.js/chart.min.js$|.*/copyright$)"
)


def files_of(package: str) -> set[Path]:
    listing = output_of("dpkg-query", "--listfiles", package)
    if listing is None:
        sys.exit(f"rollmark: the bundle is made from Debian's packages, and {package} is missing.")
    paths = [Path(line) for line in listing.splitlines() if WANTED.match(line)]
    files = {path for path in paths if path.is_file()}
    # A library's link leads on to files of its run-time package.
    for link in [path for path in files if path.suffix == ".so"]:
        files.update(link.parent.glob(f"{link.name}.*"))
    return files


def main() -> None:
    packages = {**system.LIBRARIES, **system.TEST_LIBRARIES}
    system.install({"cmake": "cmake", **packages}, also=[])
    files = set().union(*map(files_of, packages))
    shutil.rmtree(BUNDLE, ignore_errors=True)
    for file in files:
        copy = BUNDLE / file.relative_to("/usr")
        copy.parent.mkdir(parents=True, exist_ok=True)
        to_neighbour = file.is_symlink() and file.readlink().parent == Path()
        shutil.copy2(file, copy, follow_symlinks=not to_neighbour)
    run("cmake", "-P", ROOT / "cmake/WriteStamp.cmake")
    say("copy this folder, with .deps/ and without build/ and .venv/, to the offline host.")


if __name__ == "__main__":
    main()
