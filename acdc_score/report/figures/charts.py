"""A chart as a value: what it is called, and how to draw it. matplotlib is loaded only to draw."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from acdc_score.core.grouping import group_by
from acdc_score.core.keys import RunKey
from acdc_score.structs import Struct, field

if TYPE_CHECKING:
    from acdc_score.report.figures.canvas import Canvas

COLUMN_PT = 241  # 85 mm, a journal's column
PAGE_PT = 2 * COLUMN_PT


def runs_by_label(labels: Mapping[RunKey, str]) -> dict[str, list[RunKey]]:
    """The runs under each label. Those of a method share one, and are drawn as one."""
    return group_by(labels, labels.__getitem__)


class Plate(NamedTuple):
    """A file of --figures. The page's charts that share one are its panels."""

    name: str
    caption: str
    most_entrants: int | None = None  # if it draws only the leading runs or methods
    least_panel_pt: float = PAGE_PT / 4
    most_rows: int = 4  # that fit a page; more go on in another file


class Chart(Struct):
    """A figure that is not drawn yet. `draw` can be pickled, so that another process may call it."""

    name: str  # the words of its file's name
    description: str  # for those who cannot see it
    draw: "Callable[[Canvas], None]"
    width_pt: float = COLUMN_PT
    notes: list[str] = field(default_factory=list)  # at its foot
    plate: Plate | None = None  # without one, it is a file of its own
    row: str = ""  # of its plate


class Gallery(NamedTuple):
    """Charts that the page shows side by side, under one title."""

    title: str
    figures: Sequence[Chart]
    note: str = ""
