"""Debian's packages: the compiler, the libraries and the tools."""

from __future__ import annotations

import importlib.util
import os
import shutil
import sys
import sysconfig
from pathlib import Path

from .common import BUNDLE, SEARCH_PATH, Purpose, complaint_of, offline, say, succeeds

# Each package, with a program or a file under a prefix that shows it is there.
LIBRARIES = {
    "libhwy-dev": "include/hwy/highway.h",
    "libfmt-dev": "include/fmt/core.h",
    "rapidjson-dev": "include/rapidjson/reader.h",
    "libcsv-dev": "include/csv.h",
    "libkainjow-mustache-dev": "include/kainjow/mustache.hpp",
    "libcli11-dev": "include/CLI/CLI.hpp",
    "libjs-chart.js": "share/javascript/chart.js/chart.min.js",
}
TEST_LIBRARIES = {
    "libgtest-dev": "include/gtest/gtest.h",
    "libgmock-dev": "include/gmock/gmock.h",
    "librapidcheck-dev": "include/rapidcheck.h",
}
# Opened at run time by linear_logp on the CPU, so neither a build nor the offline bundle needs it.
BLAS = {"libopenblas0": "share/doc/libopenblas0"}
PACKAGES = {
    Purpose.RUN: {"g++": "c++", "cmake": "cmake", "ninja-build": "ninja", **LIBRARIES, **BLAS},
    Purpose.TEST: {"git": "git", **TEST_LIBRARIES},
    Purpose.CI: {
        "ccache": "ccache",
        "chromium": "chromium",
        "chromium-driver": "chromedriver",
        "clang-format": "clang-format",
        "clang-22": "clang++-22",
        "clang-tidy-22": "clang-tidy-22",
        "libclang-rt-22-dev": "share/doc/libclang-rt-22-dev",
        "llvm-22": "llvm-symbolizer-22",  # Names the functions in a sanitizer's report.
    },
}


def _is_there(sign: str) -> bool:
    if "/" not in sign:
        return shutil.which(sign, path=SEARCH_PATH) is not None
    own = os.environ.get("CMAKE_PREFIX_PATH", "").split(os.pathsep)
    prefixes = ["/usr", "/usr/local", str(BUNDLE), *filter(None, own)]
    return any(Path(prefix, sign).exists() for prefix in prefixes)


def _missing_parts_of_python() -> list[str]:
    if sys.base_prefix != "/usr":
        return []
    python = f"python{sysconfig.get_python_version()}"
    present = {
        f"{python}-dev": Path(sysconfig.get_path("include"), "Python.h").exists(),
        f"{python}-venv": importlib.util.find_spec("ensurepip") is not None,
    }
    return [package for package, found in present.items() if not found]


def _apt_get() -> list[str] | None:
    """The command, with the rights that it needs, if this machine has both."""
    command = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    if shutil.which("apt-get") is None:
        return None
    if os.geteuid() == 0:
        return command
    sudo = ["sudo"] if sys.stderr.isatty() else ["sudo", "--non-interactive"]
    return sudo + command if shutil.which("sudo") and succeeds(*sudo, "true") else None


def _left_missing(apt_get: list[str], packages: list[str]) -> list[str]:
    """Tries to install them, and shows apt's output only for those that fail."""
    stale_lists = complaint_of(*apt_get, "update")
    command = [*apt_get, "install", "--yes", "--no-install-recommends"]
    if complaint_of(*command, *packages) is None:
        return []
    # One package that this release lacks must not hold back the others.
    complaints = {name: complaint_of(*command, name) for name in packages}
    failed = [name for name in packages if complaints[name] is not None]
    if failed:
        for complaint in filter(None, dict.fromkeys([stale_lists, *complaints.values()])):
            say(f"apt-get said:\n{complaint}")
    return failed


def install(packages: dict[str, str], *, also: list[str]) -> None:
    """Installs those that are not there, if it can. CMake or pip may yet supply the rest."""
    missing = [name for name, sign in packages.items() if not _is_there(sign)] + also
    if not missing or offline():
        return
    if apt_get := _apt_get():
        say(f"installing {' '.join(missing)}")
        missing = _left_missing(apt_get, missing)
    if missing:
        say(f"could not install Debian's {' '.join(missing)}: carrying on without.")


def install_missing(purpose: Purpose) -> None:
    wanted = {k: v for need, table in PACKAGES.items() if need <= purpose for k, v in table.items()}
    install(wanted, also=_missing_parts_of_python())
