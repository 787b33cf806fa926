"""Clinical measures from volumes, and their agreement over patients. Bias is reference minus prediction."""

import math
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from acdc_score.arrays import Floats, Indices, Mask
from acdc_score.core.keys import Case, Patient
from acdc_score.core.measures import ATRIA, Measure
from acdc_score.results.outcome import ReferenceFacts
from acdc_score.results.rows import ClinicalRow, PatientRow, ReclassifiedRow
from acdc_score.results.scores import Scores, people_among
from acdc_score.stats.agreement_limits import Z, limit_intervals
from acdc_score.stats.bootstrap import Bootstrap, totals_by
from acdc_score.summary.signature import voxel_counts


class Measured(NamedTuple):
    """One measure, per patient that it covers."""

    measure: Measure
    patients: list[str]
    predicted: Floats
    reference: Floats
    failed: Mask
    is_read: Mask  # no case behind it is missing or invalid
    person: Indices  # of each patient, numbered from 0
    lacking: Mapping[str, float] = MappingProxyType(
        {}
    )  # the patients for whom the run has no value, each with the reference's

    @property
    def n_failed(self) -> int:
        return int(self.failed.sum()) + len(self.lacking)

    @property
    def n_people(self) -> int:
        return int(self.person.max()) + 1

    def by_person(self, values: Floats) -> tuple[Floats, Floats]:
        """The sums of [patient, ...] per person, and how many patients each is of."""
        counts = np.bincount(self.person).astype(np.float64)
        return totals_by(self.person, len(counts), values), counts

    @property
    def errors(self) -> Floats:
        return np.abs(self.reference - self.predicted)


def body_surface_m2(patient: Patient) -> float | None:
    """Du Bois's formula."""
    if patient.height_cm is None or patient.weight_kg is None:
        return None
    return 0.007184 * math.pow(patient.weight_kg, 0.425) * math.pow(patient.height_cm, 0.725)


def clinical_measures(scores: Scores, reference: ReferenceFacts) -> dict[str, Measured]:
    """The measures that cover at least one patient. None covers one whose reference lacks the structure."""
    measures, of_rows = {}, _Rows(scores, reference) if scores.cases else None
    for name, measure in reference.dataset.possible_measures.items():
        is_scored = bool(of_rows) and measure.structure in scores.structures
        pairs = scores.given.get(name, {})
        if of_rows and not (is_scored or measure.group == ATRIA):
            continue
        if of_rows and (pairs or not measure.is_from_volumes):
            pairs = {key: pair for key, pair in pairs.items() if of_rows.has_cases(key, measure)}
        elif of_rows:
            pairs = of_rows.pairs(measure)
        lacking = {key: true for key, (value, true) in pairs.items() if math.isnan(value)}
        if patients := [key for key in pairs if key not in lacking]:
            predicted, true = np.array([pairs[key] for key in patients]).T.copy()
            failed, is_read = (
                of_rows.states(measure, patients)
                if of_rows and is_scored
                else np.tile([[False], [True]], len(patients))
            )
            person = people_among(patients, scores.people)[1]
            measures[name] = Measured(measure, patients, predicted, true, failed, is_read, person, lacking)
    return measures


class _Rows:
    """The volumes in a run's rows."""

    def __init__(self, scores: Scores, reference: ReferenceFacts) -> None:
        self._scores, self._row_of = scores, {case: row for row, case in enumerate(scores.cases)}
        self._surfaces_m2 = {key: body_surface_m2(reference.patients[key]) for key in scores.patients}
        self._volumes_ml = np.stack([scores.column("volume_ml"), scores.column("reference_volume_ml")], -1)
        # A ratio of volumes needs no voxel size.
        self._sizes, facts = self._volumes_ml.copy(), [reference.cases[case] for case in scores.cases]
        if in_voxels := [row for row, case in enumerate(facts) if case.is_stack and not case.has_spacing]:
            self._sizes[in_voxels] = np.stack(voxel_counts(scores, reference)[:2], -1)[in_voxels]

    def has_cases(self, patient: str, measure: Measure) -> bool:
        return all(Case(patient, phase) in self._row_of for phase in measure.phases)

    def pairs(self, measure: Measure) -> dict[str, tuple[float, float]]:
        """By patient: the predicted value, and the true one."""
        column = self._scores.structures.index(measure.structure)
        volumes, pairs = (
            (self._sizes if measure.is_ejection_fraction else self._volumes_ml)[:, column].tolist(),
            {},
        )
        for patient, surface_m2 in self._surfaces_m2.items():
            own = [self._row_of.get(Case(patient, phase), -1) for phase in measure.phases]
            divisor = surface_m2 if measure.is_per_m2 else 1.0
            if -1 not in own and divisor and (pair := _from_volumes(measure, [volumes[row] for row in own])):
                pairs[patient] = pair[0] / divisor, pair[1] / divisor
        return pairs

    def states(self, measure: Measure, patients: Sequence[str]) -> Mask:
        """[2, patient]: whether a structure behind the value failed, and whether all its cases were read."""
        scores, column = self._scores, self._scores.structures.index(measure.structure)
        behind = np.array([[self._row_of[Case(key, phase)] for key in patients] for phase in measure.phases])
        is_read = scores.is_read[behind].all(axis=0)
        return np.array(
            [~is_read if measure.may_be_zero else scores.failed[behind, column].any(axis=0), is_read]
        )


def _from_volumes(measure: Measure, pairs: Sequence[Sequence[float]]) -> tuple[float, float] | None:
    """`pairs` holds the predicted and the true volume of each phase."""
    predicted, true = zip(*pairs, strict=True)
    is_there = all(size > 0 or (size == 0 and measure.may_be_zero) for size in true)
    return (measure.formula(*predicted), measure.formula(*true)) if is_there else None


def patient_rows(
    run: str, measures: Mapping[str, Measured], patients: Mapping[str, Patient]
) -> Iterator[PatientRow]:
    by_patient: dict[str, list[PatientRow]] = {key: [] for key in patients}
    for name, (measure, covered, *columns, _, _, lacking) in measures.items():
        unit, measured = measure.unit, zip(covered, *(column.tolist() for column in columns), strict=True)
        for key, value, reference, failed in (
            *measured,
            *((key, math.nan, true, True) for key, true in lacking.items()),
        ):
            patient, status = patients[key], "failed" if failed else "ok"
            by_patient[key].append(
                PatientRow(run, patient.name, patient.group, name, unit, status, value, reference)
            )
    return (row for rows in by_patient.values() for row in rows)


def agreement_rows(run: str, measures: Mapping[str, Measured], bootstrap: Bootstrap) -> Iterator[ClinicalRow]:
    for name, measured in measures.items():
        differences = measured.reference - measured.predicted
        bias = float(differences.mean())
        std = float(differences.std(ddof=1)) if differences.size > 1 else math.nan
        is_fraction = measured.measure.is_ejection_fraction
        within_5 = float((measured.errors < 5).mean()) if is_fraction else math.nan
        lows, highs = (
            ends.tolist()
            for ends in bootstrap.mean_interval(*measured.by_person(np.c_[differences, measured.errors]))
        )
        lower, upper = limit_intervals(differences, measured.person, bootstrap)
        yield ClinicalRow(
            run=run,
            measure=name,
            unit=measured.measure.unit,
            n=differences.size,
            n_failed=measured.n_failed,
            corr=correlation(measured.predicted, measured.reference),
            bias=bias,
            std=std,
            mae=float(measured.errors.mean()),
            loa_low=bias - Z * std,
            loa_high=bias + Z * std,
            within_5=within_5,
            bias_ci_low=lows[0],
            bias_ci_high=highs[0],
            mae_ci_low=lows[1],
            mae_ci_high=highs[1],
            icc=absolute_agreement(np.c_[measured.reference, measured.predicted]),
            loa_low_ci_low=lower[0],
            loa_low_ci_high=lower[1],
            loa_high_ci_low=upper[0],
            loa_high_ci_high=upper[1],
        )


def reclassified_rows(
    run: str, measures: Mapping[str, Measured], patients: Mapping[str, Patient]
) -> Iterator[ReclassifiedRow]:
    """The patients whom only one of prediction and reference puts under a threshold."""
    for name, (measure, covered, predicted, true, _, is_read, *_) in measures.items():
        for threshold in measure.thresholds:
            for at in np.flatnonzero(
                is_read & (_is_under(predicted, threshold) != _is_under(true, threshold))
            ):
                yield ReclassifiedRow(
                    run, patients[covered[at]].name, name, threshold, float(true[at]), float(predicted[at])
                )


def _is_under(values: Floats, threshold: float) -> Mask:
    """An EF of exactly 50% is not under 50%, however its volumes were rounded."""
    return values < threshold - 1e-9


def absolute_agreement(ratings: Floats) -> float:
    """ICC(2,1) of [subject, rater], after Shrout and Fleiss 1979 (doi:10.1037/0033-2909.86.2.420)."""
    n, k = ratings.shape
    if n < 2 or np.ptp(ratings) <= 1e-12 * np.abs(ratings).max():
        return math.nan
    subjects, raters = ratings.mean(axis=1), ratings.mean(axis=0)
    between_subjects, between_raters = k * subjects.var(ddof=1), n * raters.var(ddof=1)
    error = ((ratings - subjects[:, None] - raters + ratings.mean()) ** 2).sum() / ((n - 1) * (k - 1))
    whole = between_subjects + (k - 1) * error + k * (between_raters - error) / n
    return float((between_subjects - error) / whole) if whole else math.nan


def correlation(first: Floats, second: Floats) -> float:
    # Values that differ by rounding alone have no variance: their correlation would be noise.
    if any(np.ptp(values) <= 1e-12 * np.abs(values).max() for values in (first, second)):
        return math.nan
    first, second = first - first.mean(), second - second.mean()
    return float(np.clip((first * second).sum() / math.sqrt((first**2).sum() * (second**2).sum()), -1, 1))
