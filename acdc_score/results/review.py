"""What makes a patient's maps look wrong, with no reference."""

from collections.abc import Sequence
from typing import NamedTuple

from acdc_score.core.keys import frame_name

STRAYS, PIECES, LOST_SLICE, FAULTS = "strays", "pieces", "lost-slice", "anatomy"
RAGGED, LEAK, UNSURE, RIVALS = "ragged", "leak", "unsure", "rivals"
NO_MAP, NO_STRUCTURE, CONSERVATION, STROKE = "unread", "missing-structure", "myocardium", "stroke-volume"
SHIFT, LOST_FRAME, JUMP = "shifted-slice", "lost-frame", "jumping-frame"
BASAL = "basal-slice"


class Sign(NamedTuple):
    """One reason to look at a patient."""

    kind: str
    risk: float  # roughly the share of Dice that such a sign costs
    words: str = ""
    slice: int | None = None
    phase: str | int = ""  # or a frame of the cine
    about: str = ""  # the structure that is in pieces, which two kinds of sign can tell

    def __str__(self) -> str:
        when = f" at {name}" if (name := frame_name(self.phase)) else ""
        return self.words + when + ("" if self.slice is None else f", slice {self.slice}")


class Review(NamedTuple):
    """How doubtful one patient is."""

    risk: float  # from 0 to 1, which only a patient whose map cannot be used has
    reasons: str  # the weightiest signs, in words
    signs: Sequence[Sign] = ()  # saved results keep no words of these, and those of `score` none at all


class CaseSigns(NamedTuple):
    """The signs of one label map, and the sizes from which those of its patient follow."""

    counts: Sequence[int]  # of voxels, per structure
    n_slices: int  # that have an LV
    signs: Sequence[Sign]
    is_stack: bool
    basal_lv: tuple[int, int] | None = None  # the LV's last slice at the base, and its voxels there
