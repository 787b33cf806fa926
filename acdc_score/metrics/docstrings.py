"""The sections that the docstrings of `binary` share."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

SHARE = "float\n    From 0 to 1."
DISTANCE = (
    "float\n    In the unit of `voxelspacing`. 0 if both masks are empty, and the grid's diagonal if one is."
)
R_AND_P = "tuple of float\n    The coefficient, and its two-sided p."

_PARAMETERS = {
    "result": "The predicted mask: 0 and one other value, in any number of dimensions.",
    "reference": "The true mask, of the same shape.",
    "results": "The predicted masks, one after another along the first axis.",
    "references": "The true masks, of the same shape.",
    "voxelspacing": "The voxel size, usually in mm: one number, or one per axis. By default 1.",
    "connectivity": "Along how many axes a voxel's neighbour may differ. 1 means that they share a face.",
}
_RAISES = (
    "ValueError\n    The shapes differ, a mask holds NaN, fractions or several labels, or a size is "
    "not positive."
)


def documented(returns: str) -> Callable[[_Function], _Function]:
    """A decorator that adds the sections Parameters, Returns and Raises to a one-line docstring."""

    def completed(function: _Function) -> _Function:
        parameters = "\n".join(
            f"{name}\n    {_PARAMETERS[name]}" for name in inspect.signature(function).parameters
        )
        sections = {"Parameters": parameters, "Returns": returns, "Raises": _RAISES}
        headed = (f"\n\n{title}\n{'-' * len(title)}\n{text}" for title, text in sections.items())
        function.__doc__ = (function.__doc__ or "") + "".join(headed)
        return function

    return completed
