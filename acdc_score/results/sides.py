"""Joins a run's table of clinical measures with the reference's. Every source of both goes through here."""

import math
from collections.abc import Collection, Iterator, Mapping, Set

from acdc_score.core.findings import Finding, Problem
from acdc_score.core.keys import UNREAD, Scan, Status, by_subject
from acdc_score.core.measures import MeasureTable, MeasureValue
from acdc_score.core.patients import Patient, Patients
from acdc_score.core.views import planes_among
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.structs import replace


def side_by_side(run: ScoredRun, reference: Reference, phases: Collection[str]) -> ScoredRun:
    """The run with just the values that count, and the reference's in the same places.

    Beside a reference, a value counts wherever the reference has one. A map that lacks the structure has
    said 0 ml, which counts and is a failure. A map that was not read has no value, and is a failure too.
    Without a reference nothing shows that 0 ml is wrong, so that is no value either.
    """
    measures = with_indexed(run.measures, run, reference)
    true_measures = with_indexed(run.true_measures or {}, run, reference)
    was_read = any(value.status not in UNREAD for values in measures.values() for value in values.values())
    kept: MeasureTable = {}
    for name, measure in reference.dataset.possible_measures.items():
        if not (was_read and name in measures and set(measure.phases) <= set(phases)):
            continue
        values, true = measures[name], true_measures.get(name, {})
        views = _views_giving(values, counts_failures=run.true_measures is not None)
        scans = (scan for scan in run.scans if scan.view in views)
        if run.true_measures is None:
            kept[name] = {scan: values[scan] for scan in scans if scan in values}
            empty = [scan for scan, value in kept[name].items() if value.status == Status.EMPTY]
            kept[name] |= dict.fromkeys(empty, MeasureValue(status=Status.EMPTY))
        else:
            known = (scan for scan in scans if scan in true and true[scan].status == Status.OK)
            kept[name] = {scan: values.get(scan) or MeasureValue() for scan in known}
    kept = {name: values for name, values in kept.items() if values}
    if run.true_measures is None:
        return replace(run, measures=kept)
    true_kept = {name: {scan: true_measures[name][scan] for scan in values} for name, values in kept.items()}
    measured = set().union(*kept.values())
    scans_kept = run.scans if run.scores.cases else [scan for scan in run.scans if scan in measured]
    return replace(run, scans=scans_kept, measures=kept, true_measures=true_kept)


def _views_giving(values: Mapping[Scan, MeasureValue], counts_failures: bool) -> set[str]:
    """The views in which a run can give a measure. That a table lacks its column is no failure."""
    statuses: dict[str, set[Status]] = {}
    for scan, value in values.items():
        statuses.setdefault(scan.view, set()).add(value.status)
    return {
        view
        for view, seen in statuses.items()
        if Status.OK in seen or (counts_failures and Status.ABSENT not in seen)
    }


def with_indexed(table: MeasureTable, run: ScoredRun, reference: Reference) -> MeasureTable:
    """The table with its measures per square metre, for the patients whose body surface is known."""
    stated_m2, patients = run.origin.surfaces_m2, reference.patients
    known = set().union(*table.values()) & patients.keys()
    areas_m2 = {scan: stated_m2.get(scan) or patients[scan].body_surface_m2 for scan in known}
    indexed = {
        name: {
            scan: MeasureValue(number / area_m2, status)
            for scan, (number, status) in table.get(name.removesuffix("_bsa"), {}).items()
            if (area_m2 := areas_m2.get(scan))
        }
        for name, measure in reference.dataset.possible_measures.items()
        if measure.is_per_m2
    }
    return table | {name: values | table.get(name, {}) for name, values in indexed.items()}


def without_indexed(table: MeasureTable, scans: Collection[Scan]) -> MeasureTable:
    """Without these scans' measures per square metre, wherever a new body surface can give them again."""
    plain = {name: table.get(name.removesuffix("_bsa"), {}) for name in table if name.endswith("_bsa")}
    return table | {
        name: {scan: value for scan, value in table[name].items() if not (scan in scans and scan in values)}
        for name, values in plain.items()
    }


def with_biplane(run: ScoredRun) -> ScoredRun:
    """Notes the scans under which measures from two long-axis views stand."""
    planes = (planes_among(scans) for scans in by_subject(run.scans).values() if run.has_maps)
    biplane = {views[-1] for views in planes if len(views) > 1}
    return replace(run, biplane=biplane & set().union(*run.measures.values()))


def missing_values(run: ScoredRun, patients: Patients, told: Set[Patient | None]) -> Iterator[Finding]:
    """On the values that a run lacks though it was read, apart from the patients `told` of."""
    lacking: dict[Patient, list[str]] = {}
    for name, values in run.measures.items():
        for scan, (number, status) in values.items():
            if math.isnan(number) and status not in UNREAD:
                lacking.setdefault(patients[scan], []).append(name)
    for patient in lacking.keys() - told:
        yield Problem("missing-value", "It has no {measures:few 12}", measures=lacking[patient]).at(
            run.name, patient
        )
