"""What a run's rows say of the reference behind them: its voxels, its structures and its signature."""

import hashlib
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.core.keys import HEART, Case
from acdc_score.results.outcome import ReferenceFacts
from acdc_score.results.scores import Scores
from acdc_score.version import DEFINITIONS


class VoxelCounts(NamedTuple):
    """Each is [case, structure]."""

    predicted: Floats
    reference: Floats
    shared: Floats


def voxel_counts(scores: Scores, reference: ReferenceFacts) -> VoxelCounts:
    facts = [reference.cases[case] for case in scores.cases]
    voxel_ml = np.array([case.voxel_ml for case in facts]).reshape(-1, 1)
    predicted, true = (
        np.rint(scores.column(name) / voxel_ml) for name in ("volume_ml", "reference_volume_ml")
    )
    sensitivity, specificity = (
        np.where(scores.absent, 1, scores.column(name)) for name in ("sensitivity", "specificity")
    )
    columns = list(map(reference.dataset.structures.index, scores.structures))
    for at, case in enumerate(facts):
        if not case.has_volumes:
            true[at] = [case.structure_voxels[column] for column in columns]
            false_alarms = (1 - specificity[at]) * (case.grid_voxels - true[at])
            predicted[at] = np.rint(sensitivity[at] * true[at] + false_alarms) if scores.is_read[at] else 0
    return VoxelCounts(predicted, true, np.rint(sensitivity * true))


def _absent_structures(scores: Scores, reference: ReferenceFacts) -> list[str]:
    """Those that no case of the reference has."""
    totals = voxel_counts(scores, reference).reference.sum(axis=0)
    return [name for name, total in zip(scores.structures, totals, strict=True) if scores.cases and not total]


def unlabelled_structures(scores: Scores, reference: ReferenceFacts) -> tuple[str, ...]:
    """Every heart has an LV, an RV and a myocardium, so a reference that never has one does not label it."""
    return tuple(name for name in _absent_structures(scores, reference) if name in HEART)


def cases_of(scores: Scores, reference: ReferenceFacts) -> Sequence[Case]:
    """A run that has only clinical measures stands for the reference's cases of its patients."""
    patients = set(scores.patients)
    return scores.cases or [case for case in reference.cases if case.patient in patients]


def signature_of(scores: Scores, reference: ReferenceFacts, nsd_tolerance_mm: float) -> str:
    """It covers which digests make up each patient, but not what the patients are called."""
    patients = sorted(
        " ".join(f"{case.phase}:{reference.cases[case].digest}" for case in cases)
        for _, cases in itertools.groupby(sorted(cases_of(scores, reference)), key=lambda case: case.patient)
    )
    digest = hashlib.sha256("\n".join(patients).encode()).hexdigest()[:12]
    without = "".join(f"-no-{name.lower()}" for name in unlabelled_structures(scores, reference))
    return f"v{DEFINITIONS}-nsd{nsd_tolerance_mm!r}-{digest}{without}"
