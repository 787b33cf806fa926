"""A chart as a value: what it is called, and how to draw it. matplotlib is loaded only to draw."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from acdc_score.report.figures.canvas import Canvas

COLUMN_PT = 241  # 85 mm, a journal's column
INK, GREY, WHITE = "#222222", "#5c5c5c", "#ffffff"


class Series(NamedTuple):
    colour: str
    marker: str = "o"


# They differ in lightness and in symbol, so that neither colour blindness nor grey print merges two.
SERIES = (Series("#004488"), Series("#ddaa33", "s"), Series("#bb5566", "^"), Series("#b5e2f5", "D"))
FAILED = Series(WHITE, "^")


class Link(NamedTuple):
    """A place in the viewer."""

    patient: str
    phase: str = ""
    slice: int | None = None


def runs_by_label(labels: Mapping[str, str]) -> dict[str, list[str]]:
    """The runs of a method share a label, and are drawn as one."""
    runs: dict[str, list[str]] = {}
    for run, label in labels.items():
        runs.setdefault(label, []).append(run)
    return runs


@dataclass
class Chart:
    """It can be sent to another process."""

    name: str  # the words of its file's name
    description: str  # for those who cannot see it
    draw: "Callable[[Canvas], None]"
    width_pt: float = COLUMN_PT
    notes: list[str] = field(default_factory=list)  # at its foot
