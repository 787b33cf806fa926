"""The inner loops that NumPy cannot make fast. Each is described in its C file, and none allocates."""

import ctypes
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acdc_score.compiled import recipe
from acdc_score.errors import AcdcScoreError

_REFUSED = -(2**63)  # what REQUIRE returns
# It takes a fourth of the time of NumPy's `ndpointer`.
_start_of: Callable[[Any], object] = (ctypes.c_char * 0).from_buffer


class _Array:
    """A parameter that takes a contiguous array of one type. C may write to it if it `is_output`."""

    def __init__(self, kind: type[np.generic], is_output: bool = False) -> None:
        self._dtype, self.is_output = np.dtype(kind), is_output

    def start_and_bytes(self, array: NDArray[Any]) -> tuple[object, int]:
        if array.dtype == self._dtype:
            if array.flags.carray:  # contiguous, aligned and writeable
                return _start_of(array), array.nbytes
            if array.flags.c_contiguous and array.flags.aligned and not self.is_output:
                return array.ctypes.data, array.nbytes
        raise TypeError(f"It is no contiguous{' and writeable' * self.is_output} array of {self._dtype}")


_INT, _REAL = ctypes.c_int64, ctypes.c_double
_KINDS = np.bool_, np.uint8, np.uint64, np.int64, np.float64
_FLAGS, _BYTES, _WORDS, _INTS, _REALS = map(_Array, _KINDS)
_FLAGS_OUT, _BYTES_OUT, _WORDS_OUT, _INTS_OUT, _REALS_OUT = (_Array(kind, True) for kind in _KINDS)
_ROOM, _SINGLES_OUT = _WORDS_OUT, _Array(np.float32, True)
_SURFACE = _WORDS, _INTS  # its bits, and their box
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "find_surface": (_BYTES, _BYTES, _INTS, _WORDS_OUT, _WORDS_OUT),
    "recode": (_BYTES_OUT, _BYTES),
    "count_pairs": (_BYTES, _BYTES, _INT, _INTS_OUT),
    "search_planes": (*_SURFACE, *_SURFACE, _REALS, _INT, _INT, _INT, _ROOM, _SINGLES_OUT, _REALS_OUT),
    "tally": (_REALS, _INT, _REALS_OUT, _INTS_OUT),
    "count_in_rows": (_BYTES, _INT, _INT, _BYTES, _INTS_OUT),
    "count_contacts": (_BYTES, _INT, _INT, _INT, _INT, _INT),
    "find_edges": (_BYTES, _INTS_OUT),
    "paint_runs": (_INTS, _FLAGS, _FLAGS_OUT),
    "join_runs": (_INTS, _INTS, _INT, _INTS_OUT),
    "find_concave": (_FLAGS, _INT, _INT, _INT, _REAL, _REAL, _REALS, _REAL, _ROOM, _FLAGS_OUT),
    "find_box": (_BYTES, _INTS, _INTS_OUT),
    "spread_along": (_REALS_OUT, _INT, _INT, _INT, _REAL, _ROOM),
}


@cache
def _library() -> ctypes.CDLL:
    """The compiled library. Raises `AcdcScoreError` unless it was built from the C files that lie here."""
    spec = find_spec(recipe.LIBRARY)
    library = ctypes.CDLL(spec.origin) if spec and spec.origin else None
    if library is None or library.checksum() % 2**32 != recipe.checksum():
        state = "is from another version" if library else "is not installed"
        raise AcdcScoreError(f"The compiled part of acdc-score {state}. In its clone, run: pip install .")
    return library


def _checked(name: str) -> Callable[..., int]:
    """The C function of that name. It is told the size of each array, and refuses one that does not fit."""
    function, kinds = _library()[name], _SIGNATURES[name]
    in_c = [(ctypes.c_void_p, _INT) if isinstance(kind, _Array) else (kind,) for kind in kinds]
    function.argtypes, function.restype = sum(in_c, ()), _INT

    arrays = [(at, kind.start_and_bytes) for at, kind in enumerate(kinds) if isinstance(kind, _Array)][::-1]

    def call(*values: Any) -> int:
        arguments = list(values)
        for at, start_and_bytes in arrays:
            arguments[at : at + 1] = start_and_bytes(values[at])
        answer: int = function(*arguments)
        if answer == _REFUSED:
            raise IndexError(f"An array that was given to {name} has the wrong length")
        return answer

    return call


@cache
def loops() -> SimpleNamespace:
    """Each C function under its name."""
    return SimpleNamespace(**{name: _checked(name) for name in _SIGNATURES})


@cache
def constant(name: str) -> int:
    """A number that a C file gives out with SHARE."""
    return _INT.in_dll(_library(), name).value


def room_for(count: int, struct: str) -> NDArray[np.uint64]:
    """Memory for that many of a C struct, whose size is shared as `STRUCT_bytes`."""
    return np.empty(count * constant(f"{struct}_bytes") // 8, np.uint64)
