"""The adapters rely on other tools' internals, so they refuse a release that they do not know."""

import inspect
from types import ModuleType


class UnknownVersionError(RuntimeError):
    def __init__(self, tool: ModuleType, tested: str, reason: str) -> None:
        super().__init__(
            f"Rollmark's adapter was tested with {tool.__name__} {tested}, "
            f"and {tool.__version__} is installed: {reason}"
        )


def require_series(tool: ModuleType, tested: str) -> None:
    """The meaning of a result can change under one signature, so only patch releases pass."""
    if tool.__version__.split(".")[:2] != tested.split(".")[:2]:
        raise UnknownVersionError(tool, tested, "it may score tokens in another way")


def require_parameters(
    tool: ModuleType, tested: str, home: object, path: str, expected: str
) -> None:
    """`path` leads from `home` to a function, whose parameters `expected` lists with commas."""
    function = home
    for name in path.split("."):
        function = getattr(function, name, None)
    if not callable(function):
        raise UnknownVersionError(tool, tested, f"it has no {path}")
    found = ", ".join(inspect.signature(function).parameters)
    if found != expected:
        raise UnknownVersionError(tool, tested, f"its {path} takes ({found}), not ({expected})")
