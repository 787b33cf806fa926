"""Score cardiac MRI segmentations the way the ACDC challenge does.

The names in `__all__` and the module `acdc_score.metrics` are public. All else is private and may change.
"""

from typing import TYPE_CHECKING

from acdc_score.errors import AcdcScoreError, ResultsError, UnusableReferenceError, UsageError
from acdc_score.version import VERSION

if TYPE_CHECKING:
    from acdc_score.library import Results, load_results, save_labels, score
else:

    def __getattr__(name: str) -> object:
        # Loaded on first use, so that `acdc-score --help` imports no NumPy.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from acdc_score import library

        return getattr(library, name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


__version__ = VERSION
__all__ = [
    "AcdcScoreError",
    "Results",
    "ResultsError",
    "UnusableReferenceError",
    "UsageError",
    "load_results",
    "save_labels",
    "score",
]
