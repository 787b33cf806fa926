"""The agreement of the clinical measures over patients. Bias is reference minus prediction."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from acdc_score.arrays import Floats, Indices, Mask
from acdc_score.core.keys import RunKey, Scan, Status
from acdc_score.core.measures import Measure
from acdc_score.core.patients import Patients
from acdc_score.datasets.dataset import Dataset
from acdc_score.results.rows import ClinicalRow, PatientRow, ReclassifiedRow
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.results.scores import people_among
from acdc_score.stats.agreement_limits import Z, limit_intervals
from acdc_score.stats.bootstrap import Bootstrap, totals_by


class Measured(NamedTuple):
    """One measure of one run beside the reference, for each patient of whom the run has a value."""

    measure: Measure
    scans: list[Scan]
    predicted: Floats
    reference: Floats
    person: Indices  # of each patient, numbered from 0
    n_failed: int = 0  # of the patients whose map lacks the structure, and of `lacking`
    lacking: Collection[Scan] = ()  # the patients of whom only the reference has a value

    @property
    def n_people(self) -> int:
        return int(self.person.max(initial=-1)) + 1

    def by_person(self, values: Floats) -> tuple[Floats, Floats]:
        """The sums of [patient, ...] per person, and how many patients each is of."""
        counts = np.bincount(self.person).astype(np.float64)
        return totals_by(self.person, len(counts), values), counts

    @property
    def errors(self) -> Floats:
        return np.abs(self.reference - self.predicted)


def clinical_measures(run: ScoredRun, dataset: Dataset) -> dict[str, Measured]:
    """A run's measures beside the reference's, as arrays. Nothing for a run that has no reference."""
    measures = {}
    for name, true in (run.true_measures or {}).items():
        values = run.measures[name]
        lacking = {scan for scan, value in values.items() if math.isnan(value.number)}
        scans = [scan for scan in values if scan not in lacking]
        drawn, known = (np.array([side[scan].number for scan in scans], float) for side in (values, true))
        n_failed = sum(value.status != Status.OK for value in values.values())
        person = people_among(scans, run.scores.people)[1]
        measures[name] = Measured(dataset.measures[name], scans, drawn, known, person, n_failed, lacking)
    return measures


def patient_rows(run: ScoredRun, reference: Reference) -> Iterator[PatientRow]:
    """A run's rows of patients.csv. Without a reference, that column is empty."""
    for scan in run.scans:
        patient = reference.patients[scan]
        for name in (name for name, values in run.measures.items() if scan in values):
            number, status = run.measures[name][scan]
            true = run.true_measures[name][scan].number if run.true_measures else math.nan
            unit, verdict = reference.dataset.measures[name].unit, "ok" if status == Status.OK else "failed"
            yield PatientRow(run.key, patient, patient.group, name, unit, verdict, number, true)


def agreement_rows(
    run: RunKey, measures: Mapping[str, Measured], bootstrap: Bootstrap
) -> Iterator[ClinicalRow]:
    """A run's rows of clinical.csv. A measure for which the run has no value has only its counts."""
    for name, measured in measures.items():
        differences, errors = measured.reference - measured.predicted, measured.errors
        counts = run, name, measured.measure.unit, differences.size, measured.n_failed
        if not differences.size:
            yield ClinicalRow._make((*counts, *[math.nan] * (len(ClinicalRow._fields) - len(counts))))
            continue
        bias = float(differences.mean())
        std = float(differences.std(ddof=1)) if differences.size > 1 else math.nan
        intervals = bootstrap.mean_interval(*measured.by_person(np.c_[differences, errors]))
        lows, highs = intervals.low.tolist(), intervals.high.tolist()
        lower, upper = limit_intervals(differences, measured.person, bootstrap)
        yield ClinicalRow(
            *counts,
            corr=correlation(measured.predicted, measured.reference),
            bias=bias,
            std=std,
            mae=float(errors.mean()),
            loa_low=bias - Z * std,
            loa_high=bias + Z * std,
            within_5=float((errors < 5).mean()) if measured.measure.is_ejection_fraction else math.nan,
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
    run: RunKey, measures: Mapping[str, Measured], patients: Patients
) -> Iterator[ReclassifiedRow]:
    """The patients whom only one of prediction and reference puts under a threshold."""
    for name, (measure, scans, predicted, true, *_) in measures.items():
        for threshold in measure.thresholds:
            for at in np.flatnonzero(_is_under(predicted, threshold) != _is_under(true, threshold)):
                values = float(true[at]), float(predicted[at])
                yield ReclassifiedRow(run, patients[scans[at]], name, float(threshold), *values)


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
    variance = between_subjects + (k - 1) * error + k * (between_raters - error) / n
    return float((between_subjects - error) / variance) if variance else math.nan


def correlation(first: Floats, second: Floats) -> float:
    """Pearson's, which is undefined where either side is constant."""
    # Values that differ by rounding alone have no variance: their correlation would be noise.
    if any(np.ptp(values) <= 1e-12 * np.abs(values).max() for values in (first, second)):
        return math.nan
    first, second = first - first.mean(), second - second.mean()
    return float(np.clip((first * second).sum() / math.sqrt((first**2).sum() * (second**2).sum()), -1, 1))
