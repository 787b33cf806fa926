"""What a run's cases say of the reference behind them: which structures it labels, and its signature."""

import hashlib
import itertools

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.core.keys import HEART
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.results.scores import Scores
from acdc_score.version import DEFINITIONS


def true_voxels(scores: Scores, reference: Reference) -> Floats:
    """[case, structure]: the reference's voxel counts for these rows."""
    counts = np.array([reference.cases[key].structure_voxels for key in scores.cases], np.float64)
    columns = list(map(reference.dataset.structures.index, scores.structures))
    return counts.reshape(-1, len(reference.dataset.structures))[:, columns]


def unlabelled_structures(scores: Scores, reference: Reference) -> tuple[str, ...]:
    """Every heart has an LV, an RV and a myocardium, so a reference that never has one does not label it."""
    totals = zip(scores.structures, true_voxels(scores, reference).sum(axis=0), strict=True)
    return tuple(name for name, total in totals if scores.cases and not total and name in HEART)


def signature_of(run: ScoredRun, reference: Reference, nsd_tolerance_mm: float) -> str:
    """A short text that stands for a run's reference cases and rules. Patients' names do not count."""
    patients = sorted(
        " ".join(f"{key.phase}:{reference.cases[key].digest}" for key in keys)
        for _, keys in itertools.groupby(sorted(reference.cases_of(run)), key=lambda key: key.scan)
    )
    digest = hashlib.sha256("\n".join(patients).encode()).hexdigest()[:12]
    without = "".join(f"-no-{name.lower()}" for name in unlabelled_structures(run.scores, reference))
    return f"v{DEFINITIONS}-nsd{nsd_tolerance_mm!r}-{digest}{without}"
