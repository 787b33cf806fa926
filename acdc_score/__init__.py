"""Score cardiac MRI segmentations the way the ACDC challenge does.

The names in `__all__` and the module `acdc_score.metrics` are public. All else is private and may change.
"""

import importlib
from typing import TYPE_CHECKING

from acdc_score.errors import AcdcScoreError, ResultsError, UnusableReferenceError, UsageError
from acdc_score.version import VERSION

if TYPE_CHECKING:
    from acdc_score.library.functions import load_results, measure, save_labels, score
    from acdc_score.library.results import Results
    from acdc_score.library.scorer import Scorer
else:

    def __getattr__(name: str) -> object:
        # Loaded on first use, so that `acdc-score --help` imports no NumPy.
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.library.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


_MODULES = {
    **dict.fromkeys(("load_results", "measure", "save_labels", "score"), "functions"),
    "Results": "results",
    "Scorer": "scorer",
}
__version__ = VERSION
__all__ = [
    "AcdcScoreError",
    "Results",
    "ResultsError",
    "Scorer",
    "UnusableReferenceError",
    "UsageError",
    "load_results",
    "measure",
    "save_labels",
    "score",
]
