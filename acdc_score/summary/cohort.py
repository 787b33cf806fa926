"""A run that is measured with no reference, and the tables of `measure`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from acdc_score.checks.resolving import Resolution
from acdc_score.core.keys import Patient
from acdc_score.core.measures import Values
from acdc_score.core.table import Row, TableRecord
from acdc_score.datasets.dataset import Dataset
from acdc_score.measures.alone import Inspected
from acdc_score.measures.cycles import Cycle
from acdc_score.measures.rivals import Agreement
from acdc_score.pairing.planning import Plan
from acdc_score.results import rows
from acdc_score.summary.further import segment_rows, values_of_cycles
from acdc_score.summary.review import Reason, reasons_of_maps, reasons_of_table, review_rows
from acdc_score.summary.values import merged, planes_of, values_from_sizes, with_indexed


@dataclass(frozen=True)
class MeasuredRun:
    name: str
    values: Values
    reasons: Mapping[str, Sequence[Reason]]  # of every patient
    details: Mapping[str, Sequence[Any]]  # the rows of segments and frames
    biplane: Sequence[str] = ()  # the patients whose measures come from two long-axis views
    has_maps: bool = True


def measured_run(
    run: str, plan: Plan, resolution: Resolution[Inspected], cycles: Mapping[str, Cycle], agreement: Agreement
) -> MeasuredRun:
    dataset, patients = plan.dataset, plan.reference.patients
    if (table := plan.pairings[run].values) is not None:
        values = _given(with_indexed(table, dataset, patients), plan, patients)
        return MeasuredRun(run, values, reasons_of_table(table), {}, has_maps=False)
    found = resolution.products_of(run)
    sizes = {case: own.sizes for case, own in found.items()}
    of_cycles = values_of_cycles({key: cycle.own for key, cycle in cycles.items()}, patients)
    values = merged(values_from_sizes(sizes, dataset, patients), of_cycles)
    signs = {case: own.signs for case, own in found.items()}
    reasons = reasons_of_maps(run, signs, dataset.structures, patients, agreement)
    features = {case: own.features if own else None for case, own in sizes.items()}
    details: dict[str, Sequence[Any]] = {
        "segments": list(segment_rows(run, features, None, dataset, patients)),
        "frames": [row for cycle in cycles.values() for row in cycle.rows],
    }
    biplane = [key for key, planes in planes_of(reasons, patients).items() if len(planes) > 1]
    return MeasuredRun(
        run, _given(with_indexed(values, dataset, patients), plan, patients), reasons, details, biplane
    )


def _given(values: Values, plan: Plan, patients: Mapping[str, Patient]) -> Values:
    """A measure that no patient of a view has is no failure: the run does not give it."""
    found = {}
    for name, own in values.items():
        views = {patients[key].view for key, value in own.items() if not math.isnan(value)}
        if views and set(plan.dataset.measures[name].phases) <= set(plan.phases):
            found[name] = {key: value for key, value in own.items() if patients[key].view in views}
    return found


@dataclass(frozen=True)
class MeasuredRuns:
    runs: Sequence[MeasuredRun]
    dataset: Dataset
    patients: Mapping[str, Patient]
    drift: Sequence[rows.DriftRow] = ()

    @cached_property
    def measures(self) -> list[str]:
        return [
            name for name in self.dataset.possible_measures if any(name in run.values for run in self.runs)
        ]

    def each_patient(self) -> Iterator[tuple[MeasuredRun, str, Patient]]:
        return ((run, key, self.patients[key]) for run in self.runs for key in run.reasons)


def _patient_rows(measured: MeasuredRuns) -> Iterator[rows.PatientRow]:
    for run, key, patient in measured.each_patient():
        for name in (name for name, own in run.values.items() if key in own):
            value, unit = run.values[name][key], measured.dataset.measures[name].unit
            status = "failed" if math.isnan(value) else "ok"
            yield rows.PatientRow(run.name, patient.name, patient.group, name, unit, status, value, math.nan)


def _wide_rows(measured: MeasuredRuns) -> Iterator[Row]:
    for run, key, patient in measured.each_patient():
        values = (run.values.get(name, {}).get(key, math.nan) for name in measured.measures)
        yield run.name, patient.name, patient.group, *values


def risks_by_kind(reasons: Sequence[Reason]) -> dict[str, float]:
    risks: dict[str, float] = {}
    for reason in reasons:
        risks[reason.kind] = risks.get(reason.kind, 0) + reason.risk
    return risks


def _of_details(name: str, row_is: str) -> TableRecord[MeasuredRuns]:
    def found(measured: MeasuredRuns) -> Iterator[Row]:
        return (row for run in measured.runs for row in run.details.get(name, ()))

    return TableRecord(name, rows.DETAILS[name], row_is, found, None)


TABLES: list[TableRecord[MeasuredRuns]] = [
    TableRecord(
        "patients", rows.PatientRow, "patient and clinical measure; `reference` is empty", _patient_rows
    ),
    TableRecord(
        "measures",
        rows.MeasuresStart,
        "patient, with a column per measure",
        _wide_rows,
        more_columns=lambda measured: measured.measures,
    ),
    TableRecord(
        "review",
        rows.ReviewRow,
        "patient, the most doubtful first",
        lambda measured: (
            row for run in measured.runs for row in review_rows(run.name, run.reasons, measured.patients)
        ),
    ),
    TableRecord(
        "signs",
        rows.SignRow,
        "patient and kind of sign that adds to its risk",
        lambda measured: (
            rows.SignRow(run.name, patient.name, *sign)
            for run, key, patient in measured.each_patient()
            for sign in risks_by_kind(run.reasons[key]).items()
        ),
    ),
    _of_details("segments", "case and AHA segment, with `--measures wall`"),
    _of_details("frames", "frame and structure, with `--measures cine`"),
    TableRecord(
        "drift",
        rows.DriftRow,
        "measure or fault's rate, with `--baseline`",
        lambda measured: measured.drift,
        None,
    ),
]
