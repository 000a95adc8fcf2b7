"""Fused kernels for the vocabulary-sized steps of LLM reinforcement learning.

Each name is loaded on first use, so `import rollmark` alone does not import PyTorch.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = [
    "ModelProfile",
    "RankedSample",
    "Sample",
    "__version__",
    "compat",
    "linear_logp",
    "linear_logp_path",
    "model_profile",
    "sample",
    "selected_logp",
]

_HOMES = {
    "ModelProfile": "._profile",
    "RankedSample": "._sample",
    "Sample": "._sample",
    "__version__": "._C",
    "compat": ".compat",
    "linear_logp": "._linear",
    "linear_logp_path": "._linear",
    "model_profile": "._profile",
    "sample": "._sample",
    "selected_logp": "._logp",
}

if TYPE_CHECKING:
    from . import compat
    from ._C import __version__
    from ._linear import linear_logp, linear_logp_path
    from ._logp import selected_logp
    from ._profile import ModelProfile, model_profile
    from ._sample import RankedSample, Sample, sample
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = importlib.import_module(_HOMES[name], __name__)
        # Importing a submodule has already bound its name here.
        if name not in globals():
            globals()[name] = getattr(home, name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})
