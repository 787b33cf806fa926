"""Which measures and which faults' rates have moved since an earlier `measure`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.core.findings import Finding, Problem
from acdc_score.core.keys import Patient, patient_key, views_of
from acdc_score.core.measures import Values
from acdc_score.core.text import count_of
from acdc_score.datasets.dataset import Dataset
from acdc_score.errors import ResultsError
from acdc_score.measures.signs import FAULTS, LOST_SLICE, STRAYS
from acdc_score.results.outcome import of_view
from acdc_score.results.rows import DriftRow, PatientRow, SignRow
from acdc_score.results.views import without_view_column
from acdc_score.stats.bootstrap import totals_by
from acdc_score.stats.drift import paired_changes, unpaired_changes
from acdc_score.store.picking import picked_run
from acdc_score.store.results import open_results
from acdc_score.summary.cohort import MeasuredRun
from acdc_score.summary.people import people_of
from acdc_score.summary.review import MISSING, UNREAD

KIND = "measure"
RATES = {
    FAULTS: "With an anatomical fault",
    STRAYS: "With stray voxels",
    LOST_SLICE: "With a lost slice",
    MISSING: "Without a structure",
    UNREAD: "Without a usable map",
}
_ALPHA = 0.04  # a little under one in twenty, as the permutations are only a sample
_LEAST_SHARED = 0.9  # of the larger cohort, for the two to count as the same patients


class Earlier(NamedTuple):
    folder: Path
    values: Values
    patients: Mapping[str, Patient]
    is_whole: bool  # false if it is one run, picked out of several


def rate_name(kind: str) -> str:
    return f"{kind.replace('-', '_')}_rate"


def _with_rates(values: Values, kinds: Mapping[str, Sequence[str]] | None) -> Values:
    """`kinds` holds the signs of each patient. A table of volumes has none."""
    rates = (
        {rate_name(kind): {key: 100.0 * (kind in own) for key, own in kinds.items()} for kind in RATES}
        if kinds
        else {}
    )
    return {**values, **rates}


def open_earlier(path: Path) -> Earlier:
    wanted = picked_run(path)
    folder = wanted.folder
    results = open_results(folder, ("patients", "signs"))
    if (kind := results.manifest.get("kind")) != KIND:
        raise ResultsError(
            f"{folder} holds {kind} results. The baseline of measure is an earlier result of measure."
        )
    name = wanted.among(names := list(results.manifest.get("runs", ())))
    try:
        run = results.manifest["runs"][name]
        patients = {patient_key(each): Patient(each, view=view) for each, view in run["patients"].items()}
        everyone = [
            Patient(each, view=view)
            for own in results.manifest["runs"].values()
            for each, view in own["patients"].items()
        ]
        tables = {table: without_view_column(rows, everyone) for table, rows in results.tables.items()}
        values: dict[str, dict[str, float]] = {}
        for row in (row for row in tables["patients"].typed(PatientRow).rows if row.run == name):
            values.setdefault(row.measure, {})[patient_key(row.patient)] = row.value
        kinds: dict[str, list[str]] = {key: [] for key in patients}
        for sign in (sign for sign in tables["signs"].typed(SignRow).rows if sign.run == name):
            kinds[patient_key(sign.patient)].append(sign.sign)
        return Earlier(
            folder, _with_rates(values, kinds if run["has_maps"] else None), patients, len(names) == 1
        )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise ResultsError(
            f"The manifest.json of {folder} does not fit its tables ({error!r}). Measure it again."
        ) from None


def drift_rows(
    run: MeasuredRun,
    earlier: Earlier,
    dataset: Dataset,
    patients: Mapping[str, Patient],
    n_runs: int,
    seed: int,
) -> list[DriftRow]:
    """The run is named with its view if there are several."""
    kinds = {key: [reason.kind for reason in own] for key, own in run.reasons.items()}
    values, patients = (
        _with_rates(run.values, kinds if run.has_maps else None),
        {key: patients[key] for key in kinds},
    )
    sides = (earlier.values, earlier.patients), (values, patients)
    before_views, views = (
        {name: {known[key].view for key in own} for name, own in side.items()} for side, known in sides
    )
    columns = [
        (name, view) for name in values for view in sorted(views[name] & before_views.get(name, set()))
    ]
    if not columns:
        return []
    (old_people, before), (people, after) = (_by_person(side, known, columns) for side, known in sides)
    shared = [person for person in people if person in old_people]
    if is_paired := len(shared) >= _LEAST_SHARED * max(len(people), len(old_people)):
        before, after = (
            before[[old_people[each] for each in shared]],
            after[[people[each] for each in shared]],
        )
        before, after = before + 0 * after, after + 0 * before  # each is NaN where the other is
    changes = (paired_changes if is_paired else unpaired_changes)(before, after, _ALPHA / n_runs, seed)
    rows, has_views = [], len(views_of(patients.values())) > 1
    for at, (name, view) in enumerate(columns):
        old, new = (side[np.isfinite(side[:, at]), at] for side in (before, after))
        if old.size and new.size:
            change, half = float(changes.change[at]), float(changes.half_width[at])
            unit = dataset.measures[name].unit if name in dataset.measures else "%"
            most = math.inf if name in dataset.measures else 100  # for a rate
            low, high = np.clip([change - half, change + half], -most, most).tolist()
            sizes, means = (old.size, new.size), (float(old.mean()), float(new.mean()))
            whose, has_moved = of_view(run.name, view if has_views else ""), bool(changes.moved[at])
            rows.append(DriftRow(whose, name, unit, is_paired, *sizes, *means, change, low, high, has_moved))
    return rows


def _by_person(
    values: Values, patients: Mapping[str, Patient], columns: Sequence[tuple[str, str]]
) -> tuple[dict[str, int], Floats]:
    """Each person's place, and the means of their scans as [person, column]."""
    people, places = people_of(patients), dict[str, int]()
    owners = np.array([places.setdefault(people.get(key, key), len(places)) for key in patients], np.intp)
    table = np.array(
        [
            [values[name].get(key, math.nan) if patient.view == view else math.nan for name, view in columns]
            for key, patient in patients.items()
        ]
    )
    sums, counts = (
        totals_by(owners, len(places), each) for each in (np.nan_to_num(table), 1.0 * np.isfinite(table))
    )
    return places, np.divide(sums, counts, np.full(sums.shape, np.nan), where=counts > 0)


def drift_findings(run: str, rows: Sequence[DriftRow]) -> Iterator[Finding]:
    for row in (row for row in rows if row.moved):
        seen = (
            f"{row.measure}{row.run.removeprefix(run)} went from {row.baseline:.4g} to "
            f"{row.value:.4g} {row.unit}, "
            f"a change of {row.change:+.3g} ({row.ci_low:+.3g} to {row.ci_high:+.3g}) over "
            f"{count_of(row.n, 'patient')}"
        )
        yield Problem("drift", seen).at(run)
