"""The base class of a benchmark that is written in Python."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from torch import Tensor

    from ._profile import ModelProfile


def _with_outliers(x: "Tensor") -> "Tensor":
    """One at the end of the first row and one at the start of the last, each as large as its row's
    norm. In every row, they would swamp a weight's gradient with terms that cancel."""
    changed = x.clone()
    for which, column in ((0, -1), (-1, 0)):
        row = changed[(which,) * (x.dim() - 1)].view(-1)
        row[column] = row.float().square().sum().sqrt()
    return changed


class Workload:
    """A job that kernels implement: its inputs, and the same job in plain PyTorch.

    A subclass in a file given to `--workload-file` becomes the workloads NAME and NAME-train.
    It needs `name`, `inputs` and `reference`.
    """

    name: ClassVar[str]
    """Lower-case letters and digits, with hyphens between words."""

    inputs: Callable[..., Any]
    """`inputs(self, model, batch, seq_len)` returns the arguments of a call: tensors, and numbers.

    PyTorch's default device, default dtype and seed are set for it.
    """

    reference: Callable[..., Any]
    """`reference(self, *inputs)` returns a tensor, or a tuple of them.

    It is the `native` provider, and in float64 the judge of every provider.
    """

    settings: ClassVar[Mapping[str, int | float | tuple[str, ...]]] = {}
    """Each setting's default number, or the words that it takes with the default first.

    A setting becomes a flag, and is passed by keyword to whichever of `inputs` and `reference` has
    a parameter of its name. Providers get those that `reference` gets.
    """

    constants: ClassVar[tuple[str, ...]] = ()
    """Parameters of `reference` that get no gradient in NAME-train."""

    train: ClassVar[bool] = True
    """Whether there is a NAME-train."""

    decode: ClassVar[bool] = False
    """Whether it is a decode step: the batch climbs the decode ladder, and `seq_len` is 1."""

    sparse: ClassVar[bool] = False
    """Whether a kernel may skip inputs that `reference` reads. The floor then leaves them out."""

    tolerance: ClassVar[float | None] = None
    """The share of its norm by which a row may always be wrong, in place of the dtype's own."""

    probes: ClassVar[Mapping[str, Callable[["Tensor"], "Tensor"]]] = {
        "tiny values": lambda x: x * 2**-12,
        "large values": lambda x: x * 32,
        "very negative values": lambda x: x.abs() * -32 - 128,
        "outliers in the first and last columns": _with_outliers,
    }
    """Changes to the first floating-point input, with which a provider must be right as well."""

    def absent_from(self, model: "ModelProfile") -> str | None:
        """Why the model has no such step, if so. Its rows are then `blocked`."""
        return None

    def sizes(self, model: "ModelProfile") -> Mapping[str, int] | None:
        """What names a case besides its tokens. By default, the sizes that `inputs` reads."""
        return None
