"""What goes into the summaries: scored runs, and what is known of their reference."""

import hashlib
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias

from acdc_score.core.keys import PHASES, SINGLE, Key, RunKey, Scan
from acdc_score.core.measures import MeasureTable
from acdc_score.core.patients import Patients, views_of
from acdc_score.core.table import Row
from acdc_score.datasets.dataset import Dataset
from acdc_score.results.review import Review
from acdc_score.results.scores import Scores
from acdc_score.results.shards import Shard
from acdc_score.structs import Struct, field, replace

# By table of `DETAILS`, then by case: its rows, without their run, patient and frame.
Details: TypeAlias = Mapping[str, Mapping[Key, Sequence[Row]]]
# By name: the level of each patient, or of each of its cases where those differ.
Groupings: TypeAlias = Mapping[str, Mapping[Any, str]]


class ReferenceCase(Struct, frozen=True):
    """What is saved of one case of the reference."""

    digest: str
    voxel_ml: float  # undefined for one slice, and without a voxel size
    grid_voxels: int = 0
    structure_voxels: Sequence[int] = ()
    has_spacing: bool = True
    is_stack: bool = False  # of several slices, so that its voxel counts give an ejection fraction

    @classmethod
    def of_row(cls, row: Mapping[str, float], n_structures: int) -> "ReferenceCase":
        """A case of a table of volumes. Its digest is that of its patient's row."""
        cells = sorted((name, f"{number:.10g}") for name, number in row.items() if not math.isnan(number))
        return cls(hashlib.sha256(repr(cells).encode()).hexdigest()[:32], math.nan, 0, [0] * n_structures)

    @property
    def has_volumes(self) -> bool:
        return not math.isnan(self.voxel_ml)


class Reference(Struct, frozen=True, dict=True):
    """All that summaries need beside the runs. Where there is no reference, it has patients but no case."""

    dataset: Dataset
    patients: Patients
    cases: Mapping[Key, ReferenceCase]

    @property
    def has_spacing(self) -> bool:
        return all(case.has_spacing for case in self.cases.values())

    @cached_property
    def has_views(self) -> bool:
        """Whether there are several, so that tables need a column for them."""
        return len(views_of(self.patients)) > 1

    def cases_of(self, run: "ScoredRun") -> Sequence[Key]:
        """The cases that a run was scored on. With only clinical measures, all cases of its patients."""
        keys = (scan.at(phase) for scan in run.scans for phase in self.dataset.phases)
        return run.scores.cases or [key for key in keys if key in self.cases]


class Origin(Struct, frozen=True):
    """What a run's inputs tell beside their voxels and volumes."""

    surfaces_m2: Mapping[Scan, float] = {}  # they count before Info.cfg's; never saved
    models: Sequence[str] = ()  # that its files name, each with its version
    digest: str = ""  # of its files, with --accept


class ScoredRun(Struct, frozen=True, dict=True):
    """All that was measured of one run, from its label maps, from its table or from saved results."""

    key: RunKey
    scans: Sequence[Scan]  # that it was scored or measured on
    scores: Scores
    measures: MeasureTable
    true_measures: MeasureTable | None  # the reference's, in the same places; None if there is no reference
    details: Details = field(default_factory=dict)
    interior: Scores | None = None  # without the first and the last slice; None unless it is analysed
    review: Mapping[Scan, Review] = {}
    reading: Mapping[str, Any] = {}  # the options that it was read with
    groupings: Groupings = field(default_factory=dict)
    method: str | None = None  # of which it is one training run
    ignored: Sequence[str] = ()  # the codes of the doubts that --ignore overruled
    repaired: Sequence[str] = ()
    biplane: Collection[Scan] = ()  # whose measures come from two long-axis views
    has_maps: bool = True  # if not, it is a table of volumes
    readers: tuple[str, ...] = ()  # in `agreement`: the one who stands for the reference, and the other
    unlabelled: tuple[str, ...] = ()  # structures that keep their rows, and count for nothing
    is_withheld: bool = False  # its rows were saved under a doubt, so it gets no figure
    origin: Origin = field(default_factory=Origin)
    shard: Shard | None = None  # if --patients has cut it from a larger run
    overlap: Collection[Scan] | None = None  # whose people --splits has for training; None if not checked
    errors: Mapping[str, Scores] = {}  # of each clinical measure that is ranked

    @property
    def name(self) -> str:
        return self.key.name

    @cached_property
    def counted(self) -> Scores:
        return self.scores.without(self.unlabelled)

    def only(self, scans: Collection[Scan], phases: Collection[str] = (*PHASES, SINGLE)) -> "ScoredRun":
        """The part of it that is about these scans and phases. The measures are cut by scan alone."""
        cases = {scan.at(phase) for scan in scans for phase in phases}

        def counts(key: Key) -> bool:
            return key in cases or (isinstance(key.frame, int) and key.scan in scans and len(phases) > 1)

        def cut(table: MeasureTable) -> MeasureTable:
            kept = ({scan: values[scan] for scan in values if scan in scans} for values in table.values())
            return {name: values for name, values in zip(table, kept, strict=True) if values}

        tables = self.details.items()
        details = {name: {key: rows[key] for key in rows if counts(key)} for name, rows in tables}
        return replace(
            self,
            scans=[scan for scan in self.scans if scan in scans],
            scores=self.scores.only(cases),
            measures=cut(self.measures),
            true_measures=self.true_measures and cut(self.true_measures),
            details=details,
            interior=self.interior and self.interior.only(cases),
            review={scan: review for scan, review in self.review.items() if scan in scans},
            biplane={scan for scan in self.biplane if scan in scans},
        )

    def rows(self, table: str, patients: Patients) -> Iterator[Any]:
        """Its rows of one of the `DETAILS`."""
        from acdc_score.results.rows import DETAILS  # which need not load before the work starts

        make = partial(tuple.__new__, DETAILS[table])  # quicker than `_make`, which checks the length
        for key, rows in self.details.get(table, {}).items():
            place = self.key, patients[key.scan], key.frame
            yield from [make((*place, *row)) for row in rows]

    def levels(self, patients: Patients, with_cases: bool = False) -> Groupings:
        """For each grouping, the level of each patient that has one.

        `with_cases` adds those of single cases.
        """
        groupings = {"group": {scan: patients[scan].group for scan in self.scans}, **self.groupings}
        places = [*self.scans, *(self.scores.cases if with_cases else ())]
        return {
            name: {place: levels[place] for place in places if levels.get(place)}
            for name, levels in groupings.items()
        }
