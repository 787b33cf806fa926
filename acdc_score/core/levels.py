"""levels.csv: Dice averaged in four ways, which shows how much a headline owes to its protocol."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from acdc_score.model.cases import ALL, STRUCTURES, Case
from acdc_score.model.outcome import ReferenceFacts
from acdc_score.model.scores import Scores, patient_starts
from acdc_score.model.table import Row
from acdc_score.model.volumes import Floats, Mask

LEVEL_COLUMNS = ("run", "structure", "level", "n", "n_failed", "dice")


def level_rows(
    run: str, scores: Scores, slices: Mapping[Case, Sequence[Row]] | None, reference: ReferenceFacts
) -> Iterator[Row]:
    """`n` counts what is averaged; for `pooled`, the rows of cases.csv that are pooled."""
    voxel_ml = np.array([[reference.cases[case].voxel_ml] for case in scores.cases])
    both = np.rint((scores.column("volume_ml") + scores.column("reference_volume_ml")) / voxel_ml)
    shared = np.rint(scores.column("dice") * both / 2)
    _, starts = patient_starts(scores.cases)
    for structure in (*STRUCTURES, ALL):
        own = [at for at, name in enumerate(STRUCTURES) if structure in (ALL, name)]
        failed = scores.failed[:, own]
        if slices is not None:
            yield _averaged(run, structure, "slice", *_slice_dice(scores, slices, structure))
        yield _averaged(run, structure, "case", scores.column("dice")[:, own], failed)
        patient_failed = np.logical_or.reduceat(failed, starts)
        patient_totals = (np.add.reduceat(voxels[:, own], starts) for voxels in (shared, both))
        yield _averaged(
            run, structure, "patient", _dice(*patient_totals, failed=patient_failed), patient_failed
        )
        pooled = _dice(shared[:, own].sum(), both[:, own].sum(), failed=np.asarray(failed.any()))
        yield run, structure, "pooled", failed.size, int(failed.sum()), float(pooled)


def _slice_dice(scores: Scores, slices: Mapping[Case, Sequence[Row]], wanted: str) -> tuple[Floats, Mask]:
    rows = [
        (dice, failed[STRUCTURES.index(structure)])
        for case, failed in zip(scores.cases, scores.failed.tolist(), strict=True)
        for structure, _, _, dice in slices.get(case, ())
        if wanted in (ALL, structure)
    ]
    return np.array([dice for dice, _ in rows]), np.array([failed for _, failed in rows], np.bool_)


def _dice(shared: Floats, both: Floats, *, failed: Mask) -> Floats:
    return np.where(both > 0, 2 * shared / np.maximum(both, 1), ~failed)


def _averaged(run: str, structure: str, level: str, dice: Floats, failed: Mask) -> Row:
    return (
        run,
        structure,
        level,
        dice.size,
        int(failed.sum()),
        float(dice.ravel().mean()) if dice.size else math.nan,
    )
