"""The tables of --analyze, from what scoring found in each case."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from acdc_score.arrays import Floats, Mask
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import ALL, RunKey, Scan
from acdc_score.core.patients import Patients
from acdc_score.core.text import natural_order
from acdc_score.results.rows import BreakdownRow, ClinicalBreakdownRow, LevelRow
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.stats.bootstrap import Bootstrap, NoBootstrap
from acdc_score.structs import replace
from acdc_score.summary.clinical import agreement_rows, clinical_measures
from acdc_score.summary.means import geometric_rows


def groups_of(run: ScoredRun, patients: Patients) -> dict[tuple[str, str], ScoredRun]:
    """The part of a run in each group of patients, by grouping and level."""
    parts: dict[tuple[str, str], ScoredRun] = {}
    for by, levels in run.levels(patients, with_cases=True).items():
        members = group_by(levels, levels.__getitem__)
        for level in sorted(members, key=natural_order):
            # A patient who is split has its cases in their groups, and its clinical measures in none.
            scans = {place for place in members[level] if isinstance(place, Scan)}
            cases = {key for key in run.scores.cases if level in (levels.get(key), levels.get(key.scan))}
            parts[by, level] = replace(replace(run, details={}).only(scans), scores=run.scores.only(cases))
    return parts


def clinical_breakdown_rows(
    groups: Mapping[tuple[str, str], ScoredRun], reference: Reference
) -> Iterator[ClinicalBreakdownRow]:
    for (by, level), part in groups.items():
        for row in agreement_rows(part.key, clinical_measures(part, reference.dataset), NoBootstrap()):
            yield ClinicalBreakdownRow(part.key, by, level, row.measure, row.n, row.bias, row.std, row.mae)


def breakdown_rows(
    run: ScoredRun, groups: Mapping[tuple[str, str], ScoredRun], bootstrap: Bootstrap
) -> Iterator[BreakdownRow]:
    parts = {group: part.counted for group, part in groups.items()}
    if run.interior:
        parts["slices", "interior"] = run.interior.without(run.unlabelled)
    for (by, level), scores in parts.items():
        for row in geometric_rows(run.key, scores, bootstrap):
            numbers = row.n, row.n_failed, row.mean, row.ci_low, row.ci_high, row.std, row.std_patients
            yield BreakdownRow(run.key, by, level, row.structure, row.phase, row.metric, *numbers)


def level_rows(run: ScoredRun, reference: Reference) -> Iterator[LevelRow]:
    """Mean Dice by each way of averaging. `n` counts what is averaged, or for `pooled` the rows pooled."""
    scores, voxels = run.counted, run.details.get("voxels", {})
    if not (scores.cases and scores.structures):
        return
    by_structure = ({row[0]: row[1:] for row in voxels[key]} for key in scores.cases)
    counts = np.array([[of_case[name] for name in scores.structures] for of_case in by_structure], np.float64)
    both, shared = counts[..., 0] + counts[..., 1], counts[..., 2]
    slices = list(run.rows("slices", reference.patients))
    rows = {key: at for at, key in enumerate(scores.cases)}
    for structure in (*scores.structures, ALL):
        columns = [at for at, name in enumerate(scores.structures) if structure in (ALL, name)]
        failed, present = scores.failed[:, columns], ~scores.absent[:, columns]
        if run.interior:
            names = [scores.structures[at] for at in columns]
            chosen = [row for row in slices if row.structure in names]
            places = [(rows[row.patient.scan.at(row.phase)], names.index(row.structure)) for row in chosen]
            in_failed = np.array([failed[place] for place in places])
            yield _averaged(run.key, structure, "slice", np.array([row.dice for row in chosen]), in_failed)
        yield _averaged(run.key, structure, "case", scores.column("dice")[:, columns][present], failed)
        patient_failed = np.logical_or.reduceat(failed, scores.scan_starts)
        patient_totals = (np.add.reduceat(side[:, columns], scores.scan_starts) for side in (shared, both))
        patient_dice = _dice(*patient_totals, failed=patient_failed)
        yield _averaged(run.key, structure, "patient", patient_dice[~np.isnan(patient_dice)], patient_failed)
        pooled = _dice(shared[:, columns].sum(), both[:, columns].sum(), failed=np.asarray(failed.any()))
        yield LevelRow(run.key, structure, "pooled", int(present.sum()), int(failed.sum()), float(pooled))


def _dice(shared: Floats, both: Floats, *, failed: Mask) -> Floats:
    return np.where(both > 0, 2 * shared / np.maximum(both, 1), np.where(failed, 0, np.nan))


def _averaged(run: RunKey, structure: str, level: str, dice: Floats, failed: Mask) -> LevelRow:
    mean = float(dice.ravel().mean()) if dice.size else math.nan
    return LevelRow(run, structure, level, dice.size, int(failed.sum()), mean)
