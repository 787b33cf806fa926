"""The tables of --analyze, from what scoring found in each case."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from acdc_score.arrays import Floats, Mask
from acdc_score.core.keys import ALL, Case, Patient
from acdc_score.core.text import natural_order
from acdc_score.results.outcome import ReferenceFacts, ScoredRun
from acdc_score.results.rows import BreakdownRow, ClinicalBreakdownRow, LevelRow, SliceRow
from acdc_score.results.scores import Scores, patient_starts
from acdc_score.stats.bootstrap import Bootstrap, NoBootstrap
from acdc_score.summary.clinical import agreement_rows, clinical_measures
from acdc_score.summary.means import geometric_rows
from acdc_score.summary.signature import voxel_counts


def groups_of(run: ScoredRun, patients: Mapping[str, Patient]) -> dict[tuple[str, str], Scores]:
    """By grouping and level."""
    parts: dict[tuple[str, str], Scores] = {}
    for by, levels in run.levels(patients).items():
        members: dict[str, set[str]] = {}
        for key, level in levels.items():
            members.setdefault(level, set()).add(key)
        parts |= {
            (by, level): run.counted.only(members[level]) for level in sorted(members, key=natural_order)
        }
    return parts


def clinical_breakdown_rows(
    run: str, groups: Mapping[tuple[str, str], Scores], reference: ReferenceFacts
) -> Iterator[ClinicalBreakdownRow]:
    for (by, level), scores in groups.items():
        for row in agreement_rows(run, clinical_measures(scores, reference), NoBootstrap()):
            yield ClinicalBreakdownRow(run, by, level, row.measure, row.n, row.bias, row.std, row.mae)


def breakdown_rows(
    run: ScoredRun, groups: Mapping[tuple[str, str], Scores], bootstrap: Bootstrap
) -> Iterator[BreakdownRow]:
    parts = dict(groups)
    if run.analysis:
        parts["slices", "interior"] = run.analysis.interior.without(run.unlabelled)
    for (by, level), scores in parts.items():
        for row in geometric_rows(run.name, scores, bootstrap):
            mean_of = row.structure, row.phase, row.metric
            yield BreakdownRow(
                run.name, by, level, *mean_of, row.n, row.n_failed, row.mean, row.ci_low, row.ci_high
            )


def level_rows(run: ScoredRun, reference: ReferenceFacts) -> Iterator[LevelRow]:
    """`n` counts what is averaged; for `pooled`, the rows of cases.csv that are pooled."""
    scores, counted = run.scores, run.counted.structures
    if not scores.cases or not counted:
        return
    counts = voxel_counts(scores, reference)
    both = counts.predicted + counts.reference
    _, starts = patient_starts(scores.cases)
    for structure in (*counted, ALL):
        names = counted if structure == ALL else (structure,)
        columns = [scores.structures.index(name) for name in names]
        failed = scores.failed[:, columns]
        if run.analysis:
            yield _averaged(run.name, structure, "slice", *_slice_dice(scores, run.analysis.slices, names))
        present = ~scores.absent[:, columns]
        yield _averaged(run.name, structure, "case", scores.column("dice")[:, columns][present], failed)
        patient_failed = np.logical_or.reduceat(failed, starts)
        patient_totals = (np.add.reduceat(voxels[:, columns], starts) for voxels in (counts.shared, both))
        patient_dice = _dice(*patient_totals, failed=patient_failed)
        yield _averaged(run.name, structure, "patient", patient_dice[~np.isnan(patient_dice)], patient_failed)
        pooled = _dice(
            counts.shared[:, columns].sum(), both[:, columns].sum(), failed=np.asarray(failed.any())
        )
        yield LevelRow(run.name, structure, "pooled", int(present.sum()), int(failed.sum()), float(pooled))


def _slice_dice(
    scores: Scores, slices: Mapping[Case, Sequence[SliceRow]], structures: Collection[str]
) -> tuple[Floats, Mask]:
    rows = [
        (row.dice, failed[scores.structures.index(row.structure)])
        for case, failed in zip(scores.cases, scores.failed.tolist(), strict=True)
        for row in slices.get(case, ())
        if row.structure in structures
    ]
    return np.array([dice for dice, _ in rows]), np.array([failed for _, failed in rows], np.bool_)


def _dice(shared: Floats, both: Floats, *, failed: Mask) -> Floats:
    return np.where(both > 0, 2 * shared / np.maximum(both, 1), np.where(failed, 0, np.nan))


def _averaged(run: str, structure: str, level: str, dice: Floats, failed: Mask) -> LevelRow:
    mean = float(dice.ravel().mean()) if dice.size else math.nan
    return LevelRow(run, structure, level, dice.size, int(failed.sum()), mean)
