"""Finds the subclasses of rollmark.Workload in a file, and checks what they declare."""

import contextlib
import difflib
import functools
import importlib
import inspect
import math
import re
import traceback
from collections.abc import Iterator
from pathlib import Path

from .._workload import Workload
from .errors import Mistake, is_out_of_memory, summary
from .user_code import load_module

TRAIN = "-train"
_MEMBERS = {*Workload.__annotations__, "absent_from", "sizes"}
_WORDS = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")


@functools.cache
def workloads_in(file: str) -> dict[str, Workload]:
    """By name. Those that the file only imports are left out, as are bases with no name."""
    with blaming(file):
        module = load_module(file)
        own = [each for each in vars(module).values() if _is_workload_of(each, module.__name__)]
        found: dict[str, Workload] = {}
        for kind in dict.fromkeys(own):
            if not hasattr(kind, "name") and kind.__subclasses__():
                continue
            workload = kind()
            _check(workload)
            if found.setdefault(kind.name, workload) is not workload:
                raise mistake(workload, "name", f"another class is named '{kind.name}' too")
    if not found:
        raise Mistake(f"{file} defines no subclass of rollmark.Workload")
    return found


def find_workload(name: str, file: str) -> Workload:
    """That of NAME or NAME-train, in the file or else built in."""
    name = name.removesuffix(TRAIN)
    if file:
        return workloads_in(file)[name]
    module = importlib.import_module(f"rollmark.workloads.{name.replace('-', '_')}")
    (kind,) = (each for each in vars(module).values() if _is_workload_of(each, module.__name__))
    workload: Workload = kind()
    return workload


@contextlib.contextmanager
def blaming(file: str) -> Iterator[None]:
    """Turns an error into a Mistake, at the last line of the file that was running."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, Mistake) or is_out_of_memory(error):
            raise
        places = [(at.filename, at.lineno) for at in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno))
        lines = [line for name, line in places if Path(name).resolve() == Path(file).resolve()]
        at = f", line {lines[-1]}" if lines else ""
        raise Mistake(f"{Path(file).name}{at}: {summary(error)}") from error


def mistake(workload: Workload, member: str, complaint: str) -> Mistake:
    """At the line that defines the member, or else the class."""
    kinds = [kind for kind in type(workload).__mro__ if kind not in (Workload, object)]
    kind = next((kind for kind in kinds if member in vars(kind)), kinds[0])
    lines, first = inspect.getsourcelines(kind)
    defines = re.compile(rf"\s+(def {member}\b|{member}\s*[:=])")
    line = next((number for number, text in enumerate(lines, first) if defines.match(text)), first)
    return Mistake(f"{Path(inspect.getfile(kind)).name}, line {line}: {complaint}")


def settings_of(workload: Workload, member: str) -> list[str]:
    """Those that `inputs` or `reference` takes."""
    parameters = inspect.signature(getattr(workload, member)).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return [name for name in workload.settings if takes_any or name in parameters]


def _is_workload_of(value: object, module: str) -> bool:
    return isinstance(value, type) and issubclass(value, Workload) and value.__module__ == module


def _check(workload: Workload) -> None:
    def require(holds: object, member: str, complaint: str) -> None:
        if not holds:
            raise mistake(workload, member, complaint)

    kind = type(workload)
    for member in vars(kind).keys() - _MEMBERS:
        for meant in difflib.get_close_matches(member, _MEMBERS - vars(kind).keys(), cutoff=0.87):
            require(member.startswith("_"), member, f"`{member}` is not used: is it `{meant}`?")
    name = getattr(workload, "name", None)
    require(
        isinstance(name, str) and _WORDS.fullmatch(name) and not name.endswith(TRAIN),
        "name",
        f"{kind.__name__} needs a `name` in lower case, such as 'my-norm', not ending in {TRAIN}",
    )
    for member in ("inputs", "reference"):
        require(callable(getattr(workload, member, None)), member, f"{name} needs `{member}`")

    parameters = inspect.signature(workload.reference).parameters
    require(
        not isinstance(workload.constants, str) and {*workload.constants} <= parameters.keys(),
        "constants",
        f"`constants` takes a tuple of the parameters of `reference`: {', '.join(parameters)}",
    )
    tolerance = workload.tolerance
    require(
        tolerance is None or (isinstance(tolerance, float) and 0 < tolerance <= 0.5),
        "tolerance",
        "`tolerance` takes a number above 0, up to 0.5",
    )
    for member in ("settings", "probes"):
        require(hasattr(getattr(workload, member), "items"), member, f"`{member}` takes a dict")
    require(all(map(callable, workload.probes.values())), "probes", "a probe is a function")
    taken = {*settings_of(workload, "inputs"), *settings_of(workload, "reference")}
    for setting, default in workload.settings.items():
        require(setting in taken, "settings", f"neither `inputs` nor `reference` takes {setting}")
        if isinstance(default, tuple):
            is_valid = bool(default) and all(
                isinstance(word, str) and re.fullmatch(r"[a-z0-9_.-]+", word) for word in default
            )
        else:
            is_valid = type(default) in (int, float) and math.isfinite(default)
        require(
            is_valid and re.fullmatch(r"[a-z][a-z0-9_]*", setting),
            "settings",
            f"the setting {setting} needs a lower-case name, and a number or a tuple of lower-case "
            "words",
        )
