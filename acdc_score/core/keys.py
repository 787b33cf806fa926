"""The words that place a label map or a row: subject, view, frame, structure and run."""

from collections.abc import Iterable
from typing import NamedTuple

from acdc_score.core.grouping import group_by
from acdc_score.core.text import Word, natural_order

ED, ES, SINGLE = "ED", "ES", "single"
PHASES = (ED, ES)
ALL = "all"
NO_LEVEL = "(none)"  # the group of a patient of whom the metadata says nothing

# The structures that every heart has. The clinical formulas and the anatomy rules know them by name.
LV, RV, MYO = "LV", "RV", "MYO"
HEART = (LV, RV, MYO)


REFERENCE = ""  # stands in place of a run's name


class Key(NamedTuple):
    """Which label map of a study is meant. A key with a named frame is what the manual calls a case."""

    subject: str  # in the form that `subject_key` gives
    view: str  # in capitals; empty if nothing names one
    frame: str | int  # ED, ES, SINGLE, or a frame of a cine, counted from 0

    @property
    def scan(self) -> "Scan":
        return tuple.__new__(Scan, self[:2])  # in half the time of its constructor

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
