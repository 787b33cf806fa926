"""The colours, symbols and links that all charts share."""

from typing import NamedTuple

from acdc_score.core.keys import frame_name
from acdc_score.core.patients import Patient

INK, GREY, WHITE = "#222222", "#5c5c5c", "#ffffff"


class Symbol(NamedTuple):
    colour: str
    marker: str = "o"


# They differ in lightness and in symbol, so that neither colour blindness nor grey print merges two.
SYMBOLS = (Symbol("#004488"), Symbol("#ddaa33", "s"), Symbol("#bb5566", "^"), Symbol("#b5e2f5", "D"))


FAILED = Symbol(WHITE, "^")


class Link(NamedTuple):
    """A place in the viewer, by the names that the page shows."""

    patient: str
    phase: str = ""
    slice: int | None = None
    shows_measures: bool = False  # the viewer then unfolds the clinical measures

    @classmethod
    def to(cls, patient: Patient, frame: str | int = "", slice_number: int | None = None) -> "Link":
        return cls(str(patient), frame_name(frame), slice_number)
