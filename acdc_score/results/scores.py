"""The rows of cases.csv as arrays, from which all means are made."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from acdc_score.arrays import Floats, Indices, Mask
from acdc_score.core.keys import ALL, FAILURES, Key, Scan, Status, in_natural_order
from acdc_score.core.metrics import METRICS
from acdc_score.stats.bootstrap import totals_by
from acdc_score.structs import Struct, replace


class CaseScores(Struct, frozen=True):
    """Per structure, its status and one value per metric."""

    statuses: Sequence[Status]
    values: Sequence[Sequence[float]]


class Selection(Struct, frozen=True):
    """The rows of a run that count, with their totals per person: the unit of all statistics."""

    values: Floats  # [row, metric]
    is_measured: Mask  # [row]: whether both maps have the structure
    n_failed: int
    n_absent: int  # the rows that were left out
    people: list[Scan]
    sums: Floats  # [person, metric]
    counts: Floats  # [person]

    @property
    def person_means(self) -> Floats:
        return self.sums / self.counts[:, None]


class Scores(Struct, frozen=True, dict=True):
    """One run's status and metrics for each case and structure. Beside a table of volumes it has no case."""

    cases: tuple[Key, ...]  # in natural order
    structures: tuple[str, ...]
    metrics: tuple[str, ...]
    statuses: NDArray[np.str_]  # [case, structure]
    values: Floats  # [case, structure, metric]
    people: Mapping[Scan, Scan] = {}  # the person of each scan that shares one

    @classmethod
    def of(
        cls, by_case: Mapping[Key, CaseScores], structures: tuple[str, ...], metrics: tuple[str, ...]
    ) -> "Scores":
        shape = len(by_case), len(structures)
        statuses = np.array([status.value for case in by_case.values() for status in case.statuses], np.str_)
        values = np.array([case.values for case in by_case.values()], np.float64)
        values = values.reshape(*shape, len(metrics))
        return cls(tuple(by_case), structures, metrics, statuses.reshape(shape), values)

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        """Of parts that share no case, with the metrics that all of them have."""
        metrics = [name for name in parts[0].metrics if all(name in part.metrics for part in parts)]
        parts = [part.only(None, parts[0].structures, metrics) for part in parts]
        cases = [key for part in parts for key in part.cases]
        order = sorted(range(len(cases)), key=lambda at: in_natural_order(cases[at]))
        statuses = np.concatenate([part.statuses for part in parts])[order]
        values = np.concatenate([part.values for part in parts])[order]
        return cls(tuple(cases[at] for at in order), parts[0].structures, tuple(metrics), statuses, values)

    @cached_property
    def failed(self) -> Mask:
        return np.asarray(np.logical_or.reduce([self.statuses == status.value for status in FAILURES]))

    @cached_property
    def absent(self) -> Mask:
        return np.asarray(self.statuses == Status.ABSENT.value)

    @cached_property
    def is_read(self) -> Mask:
        """For each case, whether its map was read."""
        return np.asarray(~np.isin(self.statuses, (Status.MISSING.value, Status.INVALID.value)).any(axis=1))

    @cached_property
    def person_of(self) -> tuple[list[Scan], Indices]:
        """The people, and each case's place among them."""
        return people_among([key.scan for key in self.cases], self.people)

    def totals_by_person(self, per_case: Floats) -> Floats:
        """Sums [case, ...] values into [person, ...]."""
        people, places = self.person_of
        return totals_by(places, len(people), per_case)

    def by_patient(self) -> "Scores":
        """The same rows, with each scan as a person of its own."""
        return replace(self, people={})

    def patient_means(self, metric: str, structure: str = ALL) -> dict[Scan, float]:
        """Each patient's mean of a metric. A patient whose rows are all absent has none."""
        rows = self.by_patient().only(metrics=[metric]).select(structure)
        return dict(zip(rows.people, rows.person_means[:, 0].tolist(), strict=True)) if rows else {}

    def with_perfect(self, rows: Mask) -> "Scores":
        """The scores with the best values in these absent rows, which then count."""
        if not rows.any():
            return self
        best = np.array([METRICS[name].best for name in self.metrics], np.float64)
        has_mm = ~np.isnan(self.values[~self.absent]).all(axis=0) | self.absent.all()
        filled = np.where(rows[..., None], np.where(has_mm, best, np.nan), self.values)
        return replace(self, statuses=np.where(rows, Status.OK.value, self.statuses), values=filled)

    @cached_property
    def _is_measured(self) -> Mask:
        return np.asarray(self.statuses == Status.OK.value)

    @property
    def n_lost_cases(self) -> int:
        """How many cases are missing, invalid, or wholly blank where the reference is not."""
        is_drawn = (self.statuses == Status.OK.value) | (self.statuses == Status.SPURIOUS.value)
        return int((self.failed.any(axis=1) & ~is_drawn.any(axis=1)).sum())

    @cached_property
    def phases(self) -> list[str]:
        return sorted({case.phase for case in self.cases})

    def column(self, metric: str) -> Floats:
        """One metric's values, as [case, structure]."""
        return self.values[:, :, self.metrics.index(metric)]

    def select(self, structure: str = ALL, phase: str = ALL) -> Selection | None:
        """The rows of a structure and a phase, or None. Absent rows are left out, so it may be empty."""
        kept = np.array([at for at, case in enumerate(self.cases) if phase == ALL or phase == case.phase])
        columns = [at for at, name in enumerate(self.structures) if structure in (ALL, name)]
        if not kept.size or not columns:
            return None
        counts = ~self.absent[kept][:, columns].ravel()
        values = self.values[kept][:, columns].reshape(-1, len(self.metrics))[counts]
        people, places = self.person_of
        owners = np.repeat(places[kept], len(columns))[counts]
        n_rows = np.bincount(owners, minlength=len(people))
        present = np.flatnonzero(n_rows)
        return Selection(
            values=values,
            is_measured=self._is_measured[kept][:, columns].ravel()[counts],
            n_failed=int(self.failed[kept][:, columns].sum()),
            n_absent=len(counts) - len(values),
            people=[people[at] for at in present.tolist()],
            sums=totals_by(owners, len(people), values)[present],
            counts=n_rows[present].astype(np.float64),
        )

    def only(
        self,
        cases: Collection[Key] | None = None,
        structures: Sequence[str] | None = None,
        metrics: Sequence[str] = (),
    ) -> "Scores":
        """A part of the rows and columns. What is not named stays whole."""
        rows = [at for at, key in enumerate(self.cases) if cases is None or key in cases]
        structures, metrics = self.structures if structures is None else structures, metrics or self.metrics
        columns, layers = list(map(self.structures.index, structures)), list(map(self.metrics.index, metrics))
        values = np.ascontiguousarray(self.values[rows][:, columns][:, :, layers])
        keys, statuses = tuple(self.cases[at] for at in rows), self.statuses[rows][:, columns]
        return Scores(keys, tuple(structures), tuple(metrics), statuses, values, self.people)

    def without(self, structures: Collection[str]) -> "Scores":
        kept = [name for name in self.structures if name not in structures]
        return self.only(structures=kept) if structures else self

    @cached_property
    def scan_starts(self) -> Indices:
        """Where the cases of each scan start."""
        return np.flatnonzero(np.diff(people_among([key.scan for key in self.cases], {})[1], prepend=-1))


def on_equal_terms(runs: Sequence[Scores]) -> list[Scores]:
    """Makes runs on the same cases comparable in ranks and tests, so that inventing a structure costs.

    A row that is absent in only some runs is perfect in those. One that is absent in all stays out.
    """
    in_all = np.logical_and.reduce([run.absent for run in runs])
    return [run.with_perfect(run.absent & ~in_all) for run in runs]


def people_among(scans: Sequence[Scan], people: Mapping[Scan, Scan]) -> tuple[list[Scan], Indices]:
    """The people, and each scan's place among them. A scan that `people` lacks is a person of its own."""
    places: dict[Scan, int] = {}
    place_of_each = [places.setdefault(people.get(scan, scan), len(places)) for scan in scans]
    return list(places), np.array(place_of_each, np.intp)
