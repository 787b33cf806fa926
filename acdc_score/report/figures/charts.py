"""A chart as a value: what it is called, and how to draw it. matplotlib is loaded only to draw."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from acdc_score.core.grouping import group_by
from acdc_score.core.keys import RunKey

if TYPE_CHECKING:
    from acdc_score.report.figures.canvas import Canvas

COLUMN_PT = 241  # 85 mm, a journal's column


def runs_by_label(labels: Mapping[RunKey, str]) -> dict[str, list[RunKey]]:
    """The runs under each label. Those of a method share one, and are drawn as one."""
    return group_by(labels, labels.__getitem__)


@dataclass
class Chart:
    """A figure that is not drawn yet. `draw` can be pickled, so that another process may call it."""

    name: str  # the words of its file's name
    description: str  # for those who cannot see it
    draw: "Callable[[Canvas], None]"
    width_pt: float = COLUMN_PT
    notes: list[str] = field(default_factory=list)  # at its foot


class Gallery(NamedTuple):
    """Charts that the page shows side by side, under one title."""

    title: str
    figures: Sequence[Chart]
    note: str = ""
