"""Which measures and which faults' rates have moved since an earlier `measure`."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.core.keys import RunKey, Scan
from acdc_score.core.measures import Measure
from acdc_score.results.review import FAULTS, LOST_SLICE, NO_MAP, NO_STRUCTURE, STRAYS
from acdc_score.results.rows import DriftRow
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.results.scores import people_among
from acdc_score.stats.bootstrap import totals_by
from acdc_score.stats.drift import paired_changes, unpaired_changes
from acdc_score.store.saved import Saved
from acdc_score.summary.people import people_of

RATES = {
    FAULTS: "With an anatomical fault",
    STRAYS: "With stray voxels",
    LOST_SLICE: "With a lost slice",
    NO_STRUCTURE: "Without a structure",
    NO_MAP: "Without a usable map",
}
_ALPHA = 0.04  # a little under one in twenty, as the permutations are only a sample
_MOST_LOST = 0.5  # of all patients. The mean of the rest would say nothing of the cohort
_LEAST_SHARED = 0.9  # of the larger cohort, for the two to count as the same patients

_Numbers = dict[str, dict[Scan, float]]  # by measure or rate


def rate_name(kind: str) -> str:
    """What drift.csv calls the share of patients with one kind of sign."""
    return f"{kind.replace('-', '_')}_rate"


def with_rates(run: ScoredRun) -> _Numbers:
    """A run's measures, and for label maps 100 or 0 by whether a patient has each kind of fault."""
    table = run.measures
    numbers = {name: {scan: value.number for scan, value in table[name].items()} for name in table}
    kinds = {scan: {sign.kind for sign in review.signs} for scan, review in run.review.items()}
    for kind in RATES if run.has_maps else ():
        numbers[rate_name(kind)] = {scan: 100.0 * (kind in kinds[scan]) for scan in kinds}
    return numbers


def drift_rows(
    run: ScoredRun,
    reference: Reference,
    earlier: Saved,
    n_runs: int,
    seed: int,
    asked: Mapping[str, Measure] = MappingProxyType({}),
) -> list[DriftRow]:
    """A run's rows of drift.csv.

    A measure that it has lost, for all or most patients, has moved, if it is among those `asked` for.
    """
    (old_run,), measures = earlier.runs, reference.dataset.measures
    old, new = with_rates(old_run), with_rates(run)
    old_views, views = ({name: {scan.view for scan in side[name]} for name in side} for side in (old, new))
    columns = [(name, view) for name in new for view in sorted(views[name] & old_views.get(name, set()))]
    rows = []
    old_columns = [(name, view) for name in old if name in asked for view in sorted(old_views[name])]
    for name, view in old_columns:
        (was, old_share), (now, share) = _known(old, name, view, old_run), _known(new, name, view, run)
        if was.size and (not now.size or old_share - share > _MOST_LOST):
            whose, sizes = RunKey(run.name, view if earlier.reference.has_views else ""), (was.size, now.size)
            means = float(was.mean()), float(now.mean()) if now.size else math.nan
            no_change = math.nan, math.nan, math.nan
            rows.append(DriftRow(whose, name, asked[name].unit, False, *sizes, *means, *no_change, True))
            columns = [column for column in columns if column != (name, view)]
    if not columns:
        return rows
    old_people, before = _by_person(old, old_run.scans, earlier.reference, columns)
    people, after = _by_person(new, run.scans, reference, columns)
    shared = [person for person in people if person in old_people]
    if is_paired := len(shared) >= _LEAST_SHARED * max(len(people), len(old_people)):
        before = before[[old_people[person] for person in shared]]
        after = after[[people[person] for person in shared]]
        before, after = before + 0 * after, after + 0 * before  # each is NaN where the other is
    changes = (paired_changes if is_paired else unpaired_changes)(before, after, _ALPHA / n_runs, seed)
    for at, (name, view) in enumerate(columns):
        was, now = (side[np.isfinite(side[:, at]), at] for side in (before, after))
        if was.size and now.size:
            change, half = float(changes.change[at]), float(changes.half_width[at])
            unit, most = (measures[name].unit, math.inf) if name in measures else ("%", 100)
            low, high = np.clip([change - half, change + half], -most, most).tolist()
            sizes, means = (was.size, now.size), (float(was.mean()), float(now.mean()))
            whose, has_moved = RunKey(run.name, view if reference.has_views else ""), bool(changes.moved[at])
            rows.append(DriftRow(whose, name, unit, is_paired, *sizes, *means, change, low, high, has_moved))
    return rows


def _known(numbers: _Numbers, name: str, view: str, run: ScoredRun) -> tuple[Floats, float]:
    """The values of one measure in one view, and the share of the run's patients who have one."""
    values = np.array([number for scan, number in numbers.get(name, {}).items() if scan.view == view])
    values = values[np.isfinite(values)]
    return values, values.size / max(1, sum(scan.view == view for scan in run.scans))


def _by_person(
    numbers: _Numbers, scans: Sequence[Scan], reference: Reference, columns: Sequence[tuple[str, str]]
) -> tuple[dict[Scan, int], Floats]:
    """Each person's place, and the means of their scans as [person, column]."""
    people, owners = people_among(scans, people_of({scan: reference.patients[scan] for scan in scans}))
    table = np.full((len(scans), len(columns)), np.nan)
    for at, (name, view) in enumerate(columns):
        table[:, at] = [numbers[name].get(scan, np.nan) if scan.view == view else np.nan for scan in scans]
    sums = totals_by(owners, len(people), np.nan_to_num(table))
    counts = totals_by(owners, len(people), 1.0 * np.isfinite(table))
    places = {person: at for at, person in enumerate(people)}
    return places, np.divide(sums, counts, np.full(sums.shape, np.nan), where=counts > 0)
