"""The Python environment .venv, which sees the built package and the user's own PyTorch."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import site
import sys
import venv
from pathlib import Path

from .common import BUILD, PYTHON, SEARCH_PATH, VENV, Purpose, offline, output_of, say, succeeds

PACKAGES = {
    Purpose.RUN: ["nanobind", "numpy"],
    Purpose.TEST: ["markdown-it-py", "pytest"],
    Purpose.CI: [
        *["build", "mypy", "ruff", "selenium", "uv"],
        *["peft", "transformers", "trl==1.20.*"],
        *["msgpack", "omegaconf", "protobuf", "requests", "tensordict<=0.10.0"],  # For verl.
    ],
}
# verl asks for an older transformers, and both ask for much that the tests never import.
CI_PACKAGES_WITHOUT_DEPENDENCIES = ["ray", "verl==0.9.1"]
MIN_CMAKE = (3, 25)
LIST_MISSING = """
import importlib.metadata, re, sys
for package in sys.argv[1:]:
    if not any(importlib.metadata.distributions(name=re.split("[<=>]", package)[0])):
        print(package)
"""


def ask(code: str, *arguments: str) -> str | None:
    """What that code prints in .venv, or None if it fails."""
    return output_of(PYTHON, "-c", code, *arguments)


def missing_packages(*packages: str) -> list[str]:
    """Those that .venv neither has nor inherits, in any version."""
    answer = ask(LIST_MISSING, *packages)
    return list(packages) if answer is None else answer.split()


def _site_packages() -> Path | None:
    folder = ask("import sysconfig; print(sysconfig.get_path('purelib'))")
    return Path(folder) if folder else None


def _inherit_callers_packages(site_packages: Path) -> None:
    # --system-site-packages would reach the base interpreter's packages, and miss a venv's.
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    lines = [f"import site; site.addsitedir({f!a})\n" for f in user + site.getsitepackages()]
    (site_packages / "rollmark_inherited.pth").write_text("".join(lines))


def create() -> None:
    """Makes .venv if need be. Packages that are already in it stay."""
    inside = Path(sys.prefix).resolve() == VENV.resolve()
    has_torch = importlib.util.find_spec("torch") is not None
    site_packages = _site_packages()
    if not inside and (site_packages is None or (has_torch and missing_packages("torch"))):
        # Links to an earlier interpreter would be left as they are.
        for link in PYTHON.parent.glob("python*"):
            if link.is_symlink():
                link.unlink()
        venv.create(VENV, symlinks=True)
        site_packages = _site_packages()
        if site_packages and (has_torch or offline()):
            _inherit_callers_packages(site_packages)
    if site_packages is None:
        raise OSError(f"{PYTHON} does not start")
    # Read before the inherited packages, by its name, so it wins over an installed Rollmark.
    link = site_packages / "rollmark.pth"
    if not link.exists():
        link.write_text(os.path.relpath(BUILD / "python", site_packages) + "\n")


def _pip_install(packages: list[str], *flags: str) -> bool:
    if offline():
        return False
    say(f"installing {' '.join(packages)} in .venv")
    if missing_packages("pip") and not succeeds(PYTHON, "-m", "ensurepip", "--default-pip"):
        return False
    # Naming the PyTorch that is there keeps another package from bringing a different one.
    version = ask("from importlib.metadata import version; print(version('torch'))")
    keep = [f"torch=={version}"] if version else []
    options = ["--quiet", "--no-compile", "--disable-pip-version-check", "--retries=2"]
    return succeeds(PYTHON, "-m", "pip", "install", *options, *flags, *packages, *keep)


def _missing_build_tools() -> list[str]:
    version = re.findall(r"\d+", output_of("cmake", "--version") or "")
    present = {
        f"cmake>={MIN_CMAKE[0]}.{MIN_CMAKE[1]}": tuple(map(int, version[:2])) >= MIN_CMAKE,
        "ninja": shutil.which("ninja", path=SEARCH_PATH) is not None,
    }
    return [tool for tool, found in present.items() if not found]


def _install_pytorch() -> None:
    # It goes alone, so that nothing else depends on its several gigabytes arriving.
    if not _pip_install(["torch"]):
        say("could not install PyTorch: carrying on. Its rows will be `blocked`; ours will run.")
        return
    # Compiles only the modules that workers load. -E does so even under PYTHONDONTWRITEBYTECODE,
    # where every start would otherwise compile them again.
    output_of(PYTHON, "-E", "-c", "import torch._dynamo")


def _install_or_warn(packages: list[str], *flags: str) -> None:
    if packages and not _pip_install(packages, *flags):
        say(f"could not install {' '.join(packages)}: carrying on without.")


def install_missing(purpose: Purpose) -> None:
    if missing_packages("torch"):
        _install_pytorch()
    wanted = [name for need, names in PACKAGES.items() if need <= purpose for name in names]
    _install_or_warn(_missing_build_tools() + missing_packages(*wanted))
    if purpose == Purpose.CI:
        _install_or_warn(missing_packages(*CI_PACKAGES_WITHOUT_DEPENDENCIES), "--no-deps")
