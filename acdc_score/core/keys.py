"""The words that place a label map or a row: subject, view, frame, structure and run."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from acdc_score.core.grouping import group_by
from acdc_score.core.text import Word, natural_order

ED, ES, SINGLE = "ED", "ES", "single"
PHASES = (ED, ES)
ALL = "all"

# The structures that every heart has. The clinical formulas and the anatomy rules know them by name.
LV, RV, MYO = "LV", "RV", "MYO"
HEART = (LV, RV, MYO)

LONG_AXIS = ("4CH", "A4C", "2CH", "A2C", "3CH", "A3C", "LA", "LAX")  # the one that shows most comes first
PARASTERNAL = ("PLAX", "PSAX")  # of echo. They miss the apex, and so give no volume
PLANES = (*LONG_AXIS, *PARASTERNAL)
VIEWS = ("SA", "SAX", *PLANES)
BIPLANES = (("2CH", "4CH"), ("A2C", "A4C"))
_SAME_VIEW = {"A4C": "4CH", "A2C": "2CH", "A3C": "3CH"}
SEQUENCES = ("C0", "T2", "LGE")  # of MS-CMRSeg, where they play the part of views

REFERENCE = ""  # stands in place of a run's name


class Key(NamedTuple):
    """Which label map of a study is meant. A key with a named frame is what the manual calls a case."""

    subject: str  # in the form that `subject_key` gives
    view: str  # in capitals; empty if nothing names one
    frame: str | int  # ED, ES, SINGLE, or a frame of a cine, counted from 0

    @property
    def scan(self) -> "Scan":
        return Scan(self.subject, self.view)

    @property
    def phase(self) -> str:
        """The frame as text, for a key that is a case."""
        return str(self.frame)

    @property
    def other_phase(self) -> "Key":
        """ES for ED, and ED for ES. Any other key stays as it is."""
        return Key(self.subject, self.view, {ED: ES, ES: ED}.get(self.phase, self.frame))


class Scan(NamedTuple):
    """One view of one subject, with all its frames. The tables call it a patient."""

    subject: str
    view: str = ""

    def at(self, frame: str | int) -> Key:
        return Key(self.subject, self.view, frame)


class RunKey(NamedTuple):
    """A run or a method within one view. Views are never pooled, so means and ranks go by this key."""

    name: str
    view: str = ""  # empty unless the results have several

    def __str__(self) -> str:
        return f"{self.name} ({self.view})" if self.view else self.name


def frame_name(frame: str | int) -> str:
    """As people read it: "ED", "frame 30", or nothing where the data has no phase."""
    return f"frame {frame}" if isinstance(frame, int) else "" if frame == SINGLE else frame


def in_natural_order(place: Key | Scan) -> tuple[object, ...]:
    """A sort key that puts subject 9 before subject 10, and ED before ES."""
    return natural_order(place.subject), *place[1:]


def by_subject(scans: Iterable[Scan]) -> dict[str, list[Scan]]:
    """The scans of each subject, in the order given."""
    return group_by(scans, lambda scan: scan.subject)


def is_view(view: str, typed: str) -> bool:
    """Whether --view names this one. Echo's A4C is MRI's 4CH."""
    return _SAME_VIEW.get(view, view) == _SAME_VIEW.get(typed.upper(), typed.upper())


def views_for_volumes(views: Collection[str]) -> Sequence[str]:
    """Among long-axis views, 2CH and 4CH, or else the best one."""
    pair = next((pair for pair in BIPLANES if set(pair) <= set(views)), None)
    return pair or [view for view in LONG_AXIS if view in views][:1]


def planes_among(scans: Iterable[Scan]) -> list[Scan]:
    """The long-axis scans of one subject that give its volumes.

    A measure that is taken from them stands under the last.
    """
    by_view = {scan.view: scan for scan in scans}
    return [by_view[view] for view in views_for_volumes(by_view)]


def scans_with_volumes(scans: Collection[Scan]) -> list[Scan]:
    """Under which of one subject's scans its ventricular volumes stand: the stacks, or else a plane."""
    return [scan for scan in scans if scan.view not in PLANES] or planes_among(scans)[-1:]


class Status(Word):
    """How one structure of one case, or one clinical measure, has turned out."""

    OK = "ok"
    ABSENT = "absent"
    EMPTY = "empty"
    SPURIOUS = "spurious"
    MISSING = "missing"
    INVALID = "invalid"


FAILURES = frozenset(Status) - {Status.OK, Status.ABSENT}


UNREAD = (Status.MISSING, Status.INVALID)
