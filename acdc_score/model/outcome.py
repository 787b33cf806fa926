"""What scoring gives: scored runs on the way in to the summaries, and tables on the way out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from acdc_score.model.cases import Case, Patient
from acdc_score.model.scores import Scores
from acdc_score.model.table import Row, Table
from acdc_score.model.volumes import Codes, Floats
from acdc_score.version import DEFINITIONS, RESULTS_FORMAT, VERSION

MOST_PICTURED_RUNS = 4  # the leading ones, which the report shows in detail


class ReferenceCase(NamedTuple):
    digest: str
    voxel_ml: float


@dataclass(frozen=True)
class ReferenceFacts:
    """All that summaries need to know of the reference. It is saved with the results."""

    patients: Mapping[str, Patient]
    cases: Mapping[Case, ReferenceCase]


class SliceLoss(NamedTuple):
    """The least is the worst slice: by its mean Dice, and on a tie by how much of it is wrong."""

    dice: float
    minus_wrong_mm2: float
    slice: int


@dataclass(frozen=True)
class RunAnalysis:
    slices: Mapping[Case, Sequence[Row]]  # structure, slice, position, dice
    faults: Mapping[Case, Sequence[Row]]  # slice, fault, in_reference
    interior: Scores
    worst_slices: Mapping[Case, Sequence[SliceLoss]] = field(default_factory=dict)  # not saved


@dataclass(frozen=True)
class ScoredRun:
    name: str
    scores: Scores
    reading: Mapping[str, Any]  # the options that it was read with
    groupings: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # a level per patient, by name
    analysis: RunAnalysis | None = None


class Mark(Enum):
    BEST = auto()
    CLOSE = auto()


@dataclass(frozen=True)
class Cohort:
    """Runs that were scored on the same cases. Only they are ranked and tested against each other."""

    number: int
    signature: str
    runs: Sequence[str]  # in order of rank
    n_patients: int
    n_cases: int
    shows_published: bool
    marks: Mapping[str, Mapping[str, Mark]] = field(default_factory=dict)  # by column or measure, then run
    rank_shares: Sequence[Sequence[float]] = ()
    least_adjusted_p: float | None = None  # when it is too high for any test to show a difference


class SlicePicture(NamedTuple):
    """One slice round the heart, indexed x, y."""

    run: str
    patient: str
    phase: str
    slice: int
    dice: Mapping[str, float]  # by structure
    pixel_mm: tuple[float, float]
    prediction: Codes
    reference: Codes
    image: Floats | None


@dataclass(frozen=True)
class Results:
    """What a results folder holds. Tables are named after their files, without `.csv`."""

    manifest: Mapping[str, Any]
    tables: Mapping[str, Table]
    report_html: str | None = None


def describe(kind: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What every manifest starts with. None holds a time or a path: the same input gives the same bytes."""
    return {
        "format": RESULTS_FORMAT,
        "kind": kind,
        "version": VERSION,
        "definitions": DEFINITIONS,
        "settings": settings,
    }


@dataclass(frozen=True)
class Outcome:
    results: Results
    ok: bool
    cohorts: Sequence[Cohort]
    worst_slices: Sequence[SlicePicture] = ()

    @property
    def ranked_runs(self) -> list[str]:
        return [run for cohort in self.cohorts for run in cohort.runs]
