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


_INT, _REAL = ctypes.c_int64, ctypes.c_double
_FLAGS, _BYTES = _Array(np.bool_), _Array(np.uint8)
_WORDS, _INTS = _Array(np.uint64), _Array(np.int64)
_REALS, _SINGLES = _Array(np.float64), _Array(np.float32)
_SIGNATURES = {
    "find_surface": (_BYTES, _INT, _BYTES, _INT, _INTS, _INT, _WORDS, _WORDS),
    "recode": (_BYTES, _INT, _BYTES),
    "count_pairs": (_BYTES, _BYTES, _INT, _INT, _INTS),
    "search_planes": (_WORDS, _INTS, _WORDS, _INTS, _REALS, _INT, _INT, _INT, _INTS, _SINGLES, _REALS),
    "tally": (_REALS, _INT, _INT, _REALS, _INTS),
    "count_in_rows": (_BYTES, _INT, _INT, _INTS),
    "find_edges": (_BYTES, _INT, _INTS),
    "paint_runs": (_INTS, _FLAGS, _INT, _FLAGS),
    "join_runs": (_INTS, _INT, _INTS, _INT, _INT, _INTS),
    "find_concave": (_FLAGS, _INT, _INT, _INT, _REAL, _REAL, _REALS, _REAL, _REALS, _FLAGS),
    "find_box": (_BYTES, _INT, _INTS, _INT, _INTS),
    "spread_along": (_REALS, _INT, _INT, _INT, _REAL, _REALS),
}


@cache
def loops() -> ctypes.CDLL:
    """The compiled library. Raises `AcdcScoreError` unless it was built from the C files that lie here."""
    spec = find_spec(recipe.LIBRARY)
    library = ctypes.CDLL(spec.origin) if spec and spec.origin else None
    if library is None or library.checksum() % 2**32 != recipe.checksum():
        state = "is from another version" if library else "is not installed"
        raise AcdcScoreError(f"The compiled part of acdc-score {state}. In its clone, run: pip install .")
    for name, arguments in _SIGNATURES.items():
        function = getattr(library, name)
        function.argtypes, function.restype = arguments, _INT
    return library
