"""The kinds of part that a chapter of the report can have."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from acdc_score.core.keys import Key
from acdc_score.core.patients import Patient
from acdc_score.report.exhibits import Exhibit
from acdc_score.report.figures.charts import Chart, Gallery
from acdc_score.report.figures.styles import Link

NOTES = "Acceptance"  # no chapter: these open the page

Sentence = Sequence[str | Link]  # a link shows as its patient's name


class Reason(NamedTuple):
    """A sentence, and the slice that shows it."""

    text: str
    link: Link
    case: Key | None = None  # if the slice is to be a figure too


class ReviewEntry(NamedTuple):
    patient: str
    risk: float
    reasons: Sequence[Reason]


class ReviewList(NamedTuple):
    title: str
    entries: Sequence[ReviewEntry]
    note: str


class SentenceList(NamedTuple):
    """Sentences with links, as a list."""

    title: str
    sentences: Sequence[Sentence]
    is_open: bool


class AcceptanceNote(NamedTuple):
    title: str
    verdict: str
    is_met: bool
    tested: Sequence[str]
    tolerances: Exhibit
    figures: Sequence[Chart]
    categories: Sequence[Exhibit]


class Explanation(NamedTuple):
    """Why one run scores as it does."""

    title: str
    costs: Sequence[Reason]
    worst_patients: Sequence[Reason]
    weaknesses: Sequence[str]
    figures: Mapping[Reason, Chart]
    note: str


class Register(NamedTuple):
    """The table of patients, which sorts and filters."""

    title: str
    exhibit: Exhibit
    patients: Sequence[Patient]  # that the viewer can open
    viewer_data: Mapping[str, Any]  # as the page's script reads it


Part: TypeAlias = Exhibit | Gallery | Explanation | Register | AcceptanceNote | ReviewList | SentenceList
Chapters: TypeAlias = Mapping[str, Sequence[Part]]


def figures_in(chapters: Chapters) -> Iterator[Chart]:
    """Every chart of the page."""
    for part in itertools.chain(*chapters.values()):
        if isinstance(part, Gallery | AcceptanceNote):
            yield from part.figures
        elif isinstance(part, Explanation):
            yield from part.figures.values()
