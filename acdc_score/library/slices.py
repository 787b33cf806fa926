"""The slices that a `Scorer` is given one by one, until they are stacked into cases."""

import numbers
import pickle
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.text import ranges_text
from acdc_score.errors import UsageError
from acdc_score.structs import Struct, field, replace


class SliceLayout(NamedTuple):
    """What all slices of a case share."""

    shapes: tuple[tuple[int, ...], ...]  # of the prediction, and of the reference if it is given
    spacing_mm: tuple[float, ...] | None  # the step between slices first


class SlicedCase(Struct, frozen=True):
    """A case's slices so far. They are compressed, which also keeps a loader from writing over them."""

    name: str
    layout: SliceLayout
    slices: dict[int, tuple[bytes, ...]] = field(default_factory=dict)  # by number: as `layout.shapes`

    def add(self, number: int, layout: SliceLayout, arrays: list[NDArray[Any]]) -> None:
        if number in self.slices:
            raise UsageError(
                f"Slice {number} of {self.name} was added already. Give each case its own patient and phase, "
                "and call reset() between epochs."
            )
        self._require(layout)
        self.slices[number] = tuple(zlib.compress(pickle.dumps(array), 1) for array in arrays)

    def _require(self, layout: SliceLayout) -> None:
        for what, first, other in zip(("shapes", "spacing"), self.layout, layout, strict=True):
            if first != other:
                raise UsageError(f"The slices of {self.name} differ in their {what}: {first}, and {other}.")

    def joined(self, other: "SlicedCase") -> "SlicedCase":
        """With the slices that another process has. One that both have counts once."""
        self._require(other.layout)
        for number in self.slices.keys() & other.slices.keys():
            if not all(map(np.array_equal, self._arrays(number)[1:], other._arrays(number)[1:])):
                raise UsageError(
                    f"Both scorers have slice {number} of {self.name}, with different references. "
                    "A patient needs one name in all processes, and its own."
                )
        return replace(self, slices=other.slices | self.slices)

    def _arrays(self, number: int) -> list[NDArray[Any]]:
        return [pickle.loads(zlib.decompress(packed)) for packed in self.slices[number]]

    def stacked(self, first: int, n_slices: int | None) -> list[NDArray[Any]]:
        """The prediction and the reference, with the slices before the rows. `n_slices` may not be known."""
        wanted = range(first, max(self.slices) + 1 if n_slices is None else first + n_slices)
        if beyond := sorted(number for number in self.slices if number not in wanted):
            raise UsageError(
                f"{self.name} has the slice {ranges_text(beyond)}, but its reference has only "
                f"{ranges_text(wanted)}."
            )
        if lacking := [number for number in wanted if number not in self.slices]:
            raise UsageError(
                f"{self.name} has a gap: it lacks the slice {ranges_text(lacking)}. Add every slice, blank "
                "ones too. With several processes, merge() their scorers first."
            )
        return [np.stack(side, axis=-3) for side in zip(*map(self._arrays, wanted), strict=True)]


def first_number(cases: Mapping[Any, SlicedCase]) -> int:
    """Loaders count slices from 0 or from 1. A case that starts later than the others has a gap."""
    return 0 if any(0 in case.slices for case in cases.values()) else 1


def slice_number(value: Any) -> int:
    """The number that `slice` gives, which may come as a tensor."""
    number = value.item() if getattr(value, "shape", None) in ((), (1,)) else value
    if isinstance(number, bool) or not isinstance(number, numbers.Integral) or not 0 <= int(number) < 1 << 16:
        raise UsageError(f"slice must be one whole number from 0 to 65,535, not {value!r}.")
    return int(number)


def one_slice(array: NDArray[Any], role: str) -> NDArray[Any]:
    """A 2D array, without its axes of length 1."""
    if (squeezed := array.squeeze()).ndim != 2:
        raise UsageError(
            f"With slice=, the {role} must be 2D, but it has the shape {array.shape}. Add a batch slice by "
            "slice. If it has a channel per class, pass channel_axis."
        )
    return squeezed
