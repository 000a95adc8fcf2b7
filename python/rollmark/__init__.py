"""Fused kernels for the vocabulary-sized steps of LLM reinforcement learning.

Each name is loaded on first use, so `import rollmark` alone does not import PyTorch.
"""

import importlib
from typing import TYPE_CHECKING

__all__ = [
    "ModelProfile",
    "RankedSample",
    "Sample",
    "Scores",
    "Workload",
    "__version__",
    "compat",
    "linear_logp",
    "linear_logp_path",
    "linear_sample",
    "linear_score",
    "model_profile",
    "sample",
    "score",
    "selected_logp",
]

_HOMES = {
    "ModelProfile": "._profile",
    "RankedSample": "._sample",
    "Sample": "._sample",
    "Scores": "._outputs",
    "Workload": "._workload",
    "__version__": "._C",
    "compat": ".compat",
    "linear_logp": "._linear",
    "linear_logp_path": "._linear",
    "linear_sample": "._linear_sample",
    "linear_score": "._linear",
    "model_profile": "._profile",
    "sample": "._sample",
    "score": "._score",
    "selected_logp": "._score",
}

if TYPE_CHECKING:
    from . import compat
    from ._C import __version__
    from ._linear import linear_logp, linear_logp_path, linear_score
    from ._linear_sample import linear_sample
    from ._outputs import Scores
    from ._profile import ModelProfile, model_profile
    from ._sample import RankedSample, Sample, sample
    from ._score import score, selected_logp
    from ._workload import Workload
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
