"""The tables of --analyze, from what scoring found in each case."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from acdc_score.model.cases import ALL, Case, Patient
from acdc_score.model.outcome import ReferenceFacts, ScoredRun
from acdc_score.model.rows import BreakdownRow, CauseRow, ClinicalBreakdownRow, FaultRow, LevelRow, SliceRow
from acdc_score.model.scores import Scores, patient_starts
from acdc_score.model.table import RowType, Table
from acdc_score.model.text import natural_order
from acdc_score.model.volumes import Floats, Mask
from acdc_score.stats.bootstrap import Bootstrap, NoBootstrap
from acdc_score.summary.clinical import agreement_rows, clinical_measures
from acdc_score.summary.means import cases_table, geometric_rows
from acdc_score.summary.signature import voxel_counts


def analysis_tables(
    runs: Sequence[ScoredRun], reference: ReferenceFacts, bootstrap: Bootstrap
) -> dict[str, Table[Any]]:
    """Runs that were saved without an analysis give only what follows from their rows."""
    analyses = {run.name: run.analysis for run in runs if run.analysis}
    patients = reference.patients
    groups = {run.name: _groups_of(run, patients) for run in runs}

    tables: dict[str, Table[Any]] = {
        "breakdown": Table.of(
            BreakdownRow, (row for run in runs for row in _breakdown(run, groups[run.name], bootstrap))
        ),
        "clinical_breakdown": Table.of(
            ClinicalBreakdownRow,
            (row for run in groups for row in _clinical_breakdown(run, groups[run], reference)),
        ),
        "levels": Table.of(LevelRow, (row for run in runs for row in level_rows(run, reference))),
    }
    if analyses:
        tables["slices"] = Table.of(SliceRow, _joined(analysis.slices for analysis in analyses.values()))
        tables["anatomy"] = Table.of(FaultRow, _joined(analysis.faults for analysis in analyses.values()))
        if all(analysis.causes is not None for analysis in analyses.values()):
            tables["causes"] = Table.of(
                CauseRow, _joined(analysis.causes or {} for analysis in analyses.values())
            )
        interiors = {run: analysis.interior for run, analysis in analyses.items()}
        tables["interior"] = cases_table(interiors, runs[0].scores.metrics, patients)
    return tables


def _joined(runs: Iterable[Mapping[Case, Sequence[RowType]]]) -> Iterator[RowType]:
    return (row for by_case in runs for rows in by_case.values() for row in rows)


def _groups_of(run: ScoredRun, patients: Mapping[str, Patient]) -> dict[tuple[str, str], Scores]:
    """By grouping and level."""
    scored = {case.patient for case in run.scores.cases}
    groupings = {"group": {key: patients[key].group for key in scored}, **run.groupings}
    parts: dict[tuple[str, str], Scores] = {}
    for by, levels in groupings.items():
        members: dict[str, set[str]] = {}
        for key in scored:
            if levels.get(key):
                members.setdefault(levels[key], set()).add(key)
        parts |= {
            (by, level): run.counted.only(members[level]) for level in sorted(members, key=natural_order)
        }
    return parts


def _clinical_breakdown(
    run: str, groups: Mapping[tuple[str, str], Scores], reference: ReferenceFacts
) -> Iterator[ClinicalBreakdownRow]:
    for (by, level), scores in groups.items():
        for row in agreement_rows(run, clinical_measures(scores, reference), NoBootstrap()):
            yield ClinicalBreakdownRow(run, by, level, row.measure, row.n, row.bias, row.std, row.mae)


def _breakdown(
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
