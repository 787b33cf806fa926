"""The inner loops that NumPy cannot make fast. Each is described in its C file, and none allocates."""

import ctypes
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acdc_score.compiled import recipe
from acdc_score.errors import AcdcScoreError


class _Array:
    """Hands an array to C, if it is contiguous and of this type.

    NumPy's `ndpointer` takes four times as long.
    """

    def __init__(self, kind: type[np.generic]) -> None:
        self._dtype = np.dtype(kind)
        self._start_of: Callable[[Any], object] = (ctypes.c_char * 0).from_buffer

    def from_param(self, array: NDArray[Any]) -> object:
        flags = array.flags
        if array.dtype != self._dtype or not flags.c_contiguous:
            raise TypeError(f"It is no contiguous array of {self._dtype}")
        return self._start_of(array) if flags.writeable else ctypes.c_void_p(array.ctypes.data)


_WHOLE, _REAL = ctypes.c_int64, ctypes.c_double
_FLAGS, _BYTES = _Array(np.bool_), _Array(np.uint8)
_WORDS, _WHOLES = _Array(np.uint64), _Array(np.int64)
_REALS, _SINGLES = _Array(np.float64), _Array(np.float32)
_SIGNATURES = {
    "find_surface": (_BYTES, _WHOLE, _BYTES, _WHOLE, _WHOLES, _WHOLE, _WORDS, _WORDS),
    "recode": (_BYTES, _WHOLE, _BYTES),
    "count_pairs": (_BYTES, _BYTES, _WHOLE, _WHOLE, _WHOLES),
    "search_planes": (
        _WORDS,
        _WHOLES,
        _WORDS,
        _WHOLES,
        _REALS,
        _WHOLE,
        _WHOLE,
        _WHOLE,
        _WHOLES,
        _SINGLES,
        _REALS,
    ),
    "tally": (_REALS, _WHOLE, _WHOLE, _REALS, _WHOLES),
    "count_in_rows": (_BYTES, _WHOLE, _WHOLE, _WHOLES),
    "find_edges": (_BYTES, _WHOLE, _WHOLES),
    "paint_runs": (_WHOLES, _FLAGS, _WHOLE, _FLAGS),
    "join_runs": (_WHOLES, _WHOLE, _WHOLES, _WHOLE, _WHOLE, _WHOLES),
    "find_concave": (_FLAGS, _WHOLE, _WHOLE, _WHOLE, _REAL, _REAL, _REALS, _REAL, _REALS, _FLAGS),
    "find_box": (_BYTES, _WHOLE, _WHOLES, _WHOLE, _WHOLES),
    "spread_along": (_REALS, _WHOLE, _WHOLE, _WHOLE, _REAL, _REALS),
}


@cache
def loops() -> ctypes.CDLL:
    """Raises `AcdcScoreError` unless the library was built from the C files that lie here."""
    found = find_spec(recipe.LIBRARY)
    library = ctypes.CDLL(found.origin) if found and found.origin else None
    if library is None or library.checksum() % 2**32 != recipe.checksum():
        state = "is from another version" if library else "is not installed"
        raise AcdcScoreError(f"The compiled part of acdc-score {state}. In its clone, run: pip install .")
    for name, arguments in _SIGNATURES.items():
        function = getattr(library, name)
        function.argtypes, function.restype = arguments, _WHOLE
    return library
