"""Imports a user's file or module, and tells which version of it that is. Needs no PyTorch."""

import functools
import hashlib
import importlib
import importlib.machinery
import importlib.metadata
import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from .errors import Mistake

_CODE = (".py", ".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hip", ".hpp")
# A run may add to these while it measures.
_NOT_RESULTS = [f":(top,exclude)*.{suffix}" for suffix in ("jsonl", "csv", "html", "md")]


@functools.cache
def load_module(place: str) -> ModuleType:
    """`place` is a file if there is one, and otherwise the name of a module."""
    if not os.path.isfile(place):
        return importlib.import_module(place)
    path = Path(place).resolve()
    if package := _package_around(path):
        sys.path.insert(0, str(package.parent))
        parts = path.relative_to(package.parent).with_suffix("").parts
        module = importlib.import_module(".".join(parts).removesuffix(".__init__"))
        if Path(module.__file__ or "").resolve() != path:
            raise ImportError(f"another package named {package.name} has been imported already")
        return module
    # Its folder becomes a package, so that relative imports work, and so that the file's own name,
    # which may be that of an installed package, is not taken.
    folder = ModuleType(f"rollmark_user_{len(sys.modules)}")
    folder.__path__ = [str(path.parent)]
    name = f"{folder.__name__}.{path.stem.replace('.', '_')}"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.update({folder.__name__: folder, name: module})
    sys.path.append(str(path.parent))  # For the files beside it.
    loader.exec_module(module)
    return module


def identify(place: str) -> dict[str, object]:
    """A record's `source` for that code, and a `digest` of what the source leaves open."""
    path = Path(place).resolve() if os.path.isfile(place) else _path_of_module(place)
    root = path if path.is_dir() else _package_around(path) or path
    folder = root if root.is_dir() else root.parent
    if installed := _installed(root):
        return {"source": installed, "digest": _digest(_code_in(root))}
    # An ignored file, like a folder that no commit has yet, is no part of the repository around it.
    if _git(folder, "check-ignore", str(path)) or not (head := _git(folder, "rev-parse", "HEAD")):
        beside = () if root.is_dir() else folder.glob("*.py")
        return {"source": {}, "digest": _digest([*_code_in(root), *beside])}
    (top,) = _git(folder, "rev-parse", "--show-toplevel")
    edited = _git(folder, "diff", "-z", "--name-only", "HEAD", "--", ":/", *_NOT_RESULTS)
    others = _git(folder, "ls-files", "-z", "--others", "--exclude-standard", "--full-name")
    changed = [Path(top, name) for name in edited]
    changed += [new for name in others if (new := Path(top, name)).suffix in _CODE or new == path]
    source = {"name": Path(top).name, "commit": head[0], "dirty": bool(changed)}
    return {"source": source, "digest": _digest(changed)}


def _package_around(file: Path) -> Path | None:
    """The outermost one, if the file can be imported as a part of it."""
    package = None
    if file.suffix == ".py" and file.stem.isidentifier():
        for folder in file.parents:
            if not (folder.name.isidentifier() and (folder / "__init__.py").is_file()):
                break
            package = folder
    return package


def _path_of_module(name: str) -> Path:
    """The folder of its outermost regular package, or else its file. Nothing is imported."""
    first, *rest = name.split(".")
    spec = importlib.util.find_spec(first)
    for part in rest:
        if spec is not None and spec.origin is None:  # A namespace, which many projects may share.
            spec = importlib.machinery.PathFinder.find_spec(part, spec.submodule_search_locations)
    if spec is None or not spec.has_location or spec.origin is None:
        raise Mistake(f"there is no file '{name}', and the Python worker finds no such module")
    origin = Path(spec.origin).resolve()
    return origin.parent if spec.submodule_search_locations else origin


def _installed(root: Path) -> dict[str, object] | None:
    """The distribution whose files these are. An editable one has none."""
    sites = [str(up) for up in root.parents if up.name in ("site-packages", "dist-packages")]
    for distribution in importlib.metadata.distributions(path=sites[:1]):
        inside = root.relative_to(sites[0]).as_posix() + ("/" if root.is_dir() else ",")
        if f"\n{inside}" in f"\n{distribution.read_text('RECORD')}":
            origin = json.loads(distribution.read_text("direct_url.json") or "{}")
            commit = origin.get("vcs_info", {}).get("commit_id")
            source: dict[str, object] = {"name": distribution.name, "version": distribution.version}
            return source | ({"commit": commit, "dirty": False} if commit else {})
    return None


def _git(folder: Path, *words: str) -> list[str]:
    """The items that it prints: none if it fails, or if there is no git."""
    # A hook sets these, and they would lead to the hook's own repository.
    theirs = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    variables = {name: value for name, value in os.environ.items() if name not in theirs}
    try:
        printed = subprocess.check_output(["git", *words], cwd=folder, env=variables)
    except (OSError, subprocess.CalledProcessError):
        return []
    return [item for item in os.fsdecode(printed).rstrip("\n").split("\0") if item]


def _code_in(root: Path) -> list[Path]:
    return [file for file in root.rglob("*") if file.suffix in _CODE] if root.is_dir() else [root]


def _digest(files: Iterable[Path]) -> str:
    parts = [
        hashlib.sha256(file.read_bytes() if file.is_file() else os.fsencode(file.name)).digest()
        for file in sorted(set(files))
    ]
    return hashlib.sha256(b"".join(parts)).hexdigest() if parts else ""
