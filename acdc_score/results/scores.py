"""The rows of cases.csv as arrays, and a scored run. All summaries are made from these."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.arrays import Floats, Indices, Mask
from acdc_score.core.keys import ALL, FAILURES, Case, Status
from acdc_score.core.metrics import METRICS
from acdc_score.core.text import natural_order
from acdc_score.stats.bootstrap import totals_by


class CaseScores(NamedTuple):
    """Per structure, its status and one value per metric."""

    statuses: Sequence[Status]
    values: Sequence[Sequence[float]]


class Selection(NamedTuple):
    """The rows of a run that count, with their totals per person: the unit of all statistics."""

    values: Floats  # [row, metric]
    is_measured: Mask  # [row]: whether both maps have the structure
    n_failed: int
    n_absent: int  # the rows that were left out
    people: list[str]
    sums: Floats  # [person, metric]
    counts: Floats  # [person]

    @property
    def person_means(self) -> Floats:
        return self.sums / self.counts[:, None]


@dataclass(frozen=True)
class Scores:
    cases: tuple[Case, ...]  # in `case_order`
    structures: tuple[str, ...]
    metrics: tuple[str, ...]
    statuses: NDArray[np.str_]  # [case, structure]
    values: Floats  # [case, structure, metric]
    people: Mapping[str, str] = field(default_factory=dict)  # by patient, where several are one person
    # The measures that the rows do not give: by name and patient, the prediction's value and the reference's.
    given: Mapping[str, Mapping[str, tuple[float, float]]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, by_case: Mapping[Case, CaseScores], structures: tuple[str, ...], metrics: tuple[str, ...]
    ) -> "Scores":
        shape = len(by_case), len(structures)
        statuses = np.array(
            [[status.value for status in case.statuses] for case in by_case.values()], np.str_
        )
        values = np.array([case.values for case in by_case.values()], np.float64)
        return cls(
            tuple(by_case), structures, metrics, statuses.reshape(shape), values.reshape(*shape, len(metrics))
        )

    @cached_property
    def patients(self) -> list[str]:
        """A table of volumes has some, though it has no cases."""
        of_cases = dict.fromkeys(case.patient for case in self.cases)
        return list(of_cases) or sorted(
            {key for own in self.given.values() for key in own}, key=natural_order
        )

    @cached_property
    def failed(self) -> Mask:
        return np.asarray(np.logical_or.reduce([self.statuses == status.value for status in FAILURES]))

    @cached_property
    def absent(self) -> Mask:
        return np.asarray(self.statuses == Status.ABSENT.value)

    @cached_property
    def is_read(self) -> Mask:
        """[case]"""
        return np.asarray(~np.isin(self.statuses, (Status.MISSING.value, Status.INVALID.value)).any(axis=1))

    @cached_property
    def person_of(self) -> tuple[list[str], Indices]:
        """The people, and each case's place among them."""
        return people_among([case.patient for case in self.cases], self.people)

    def totals_by_person(self, per_case: Floats) -> Floats:
        """Along the first axis."""
        people, places = self.person_of
        return totals_by(places, len(people), per_case)

    def by_patient(self) -> "Scores":
        """With each scan as a person of its own."""
        return replace(self, people={})

    def patient_means(self, metric: str, structure: str = ALL) -> dict[str, float]:
        """By key. A patient whose rows are all absent has none."""
        rows = self.by_patient().only(metrics=[metric]).select(structure)
        return dict(zip(rows.people, rows.person_means[:, 0].tolist(), strict=True)) if rows else {}

    def with_perfect(self, rows: Mask) -> "Scores":
        """With the best values in these absent rows, which then count."""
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
        """Those that are missing, invalid, or wholly blank where the reference is not."""
        is_drawn = (self.statuses == Status.OK.value) | (self.statuses == Status.SPURIOUS.value)
        return int((self.failed.any(axis=1) & ~is_drawn.any(axis=1)).sum())

    @cached_property
    def phases(self) -> list[str]:
        return sorted({case.phase for case in self.cases})

    def without(self, structures: Collection[str]) -> "Scores":
        if not structures:
            return self
        return self._taken(
            range(len(self.cases)), [name for name in self.structures if name not in structures], self.metrics
        )

    def column(self, metric: str) -> Floats:
        """[case, structure]"""
        return self.values[:, :, self.metrics.index(metric)]

    def only(self, patients: Collection[str] | None = None, metrics: Sequence[str] = ()) -> "Scores":
        kept = [at for at, case in enumerate(self.cases) if patients is None or case.patient in patients]
        return self._taken(kept, self.structures, metrics or self.metrics)._giving(patients)

    def of_cases(
        self, cases: Collection[Case], structures: Sequence[str], metrics: Sequence[str]
    ) -> "Scores":
        kept = [at for at, case in enumerate(self.cases) if case in cases]
        return self._taken(kept, structures, metrics)._giving({case.patient for case in cases})

    def _giving(self, patients: Collection[str] | None) -> "Scores":
        if patients is None or not self.given:
            return self
        kept = {name: {key: own[key] for key in own if key in patients} for name, own in self.given.items()}
        return replace(self, given={name: own for name, own in kept.items() if own})

    def _taken(self, rows: Sequence[int], structures: Sequence[str], metrics: Sequence[str]) -> "Scores":
        columns, layers = list(map(self.structures.index, structures)), list(map(self.metrics.index, metrics))
        return Scores(
            tuple(self.cases[at] for at in rows),
            tuple(structures),
            tuple(metrics),
            self.statuses[list(rows)][:, columns],
            np.ascontiguousarray(self.values[list(rows)][:, columns][:, :, layers]),
            self.people,
            self.given,
        )

    def select(self, structure: str = ALL, phase: str = ALL) -> Selection | None:
        """None if there is no such row. Absent rows are left out, so a selection may be empty."""
        kept = [at for at, case in enumerate(self.cases) if phase in (ALL, case.phase)]
        columns = [at for at, name in enumerate(self.structures) if structure in (ALL, name)]
        if not kept or not columns:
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


def on_equal_terms(runs: Sequence[Scores]) -> list[Scores]:
    """For ranks and tests of runs on the same cases, so that inventing a structure costs.

    A row that is absent in only some runs is perfect in those. One that is absent in all stays out.
    """
    in_all = np.logical_and.reduce([run.absent for run in runs])
    return [run.with_perfect(run.absent & ~in_all) for run in runs]


def people_among(patients: Sequence[str], people: Mapping[str, str]) -> tuple[list[str], Indices]:
    """The people, and each patient's place among them.

    A patient that `people` lacks is a person of its own.
    """
    places: dict[str, int] = {}
    found = [places.setdefault(people.get(patient, patient), len(places)) for patient in patients]
    return list(places), np.array(found, np.intp)


def patient_starts(cases: Sequence[Case]) -> tuple[list[str], Indices]:
    """The patients of ordered cases, and where each one's cases start."""
    starts: dict[str, int] = {}
    for at, case in enumerate(cases):
        starts.setdefault(case.patient, at)
    return list(starts), np.array(list(starts.values()))
