"""The geometric metrics. Each is one record, which cannot leave out what a failure scores."""

import math
from collections.abc import Callable
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from acdc_score.core.keys import ALL, SINGLE

if TYPE_CHECKING:
    from acdc_score.core.comparison import StructurePair

Measurement: TypeAlias = "Callable[[StructurePair], float]"
HIGHER, LOWER, NEITHER = +1, -1, 0


class Metric(NamedTuple):
    """One number per case and structure, which compares a prediction with its reference."""

    title: str
    unit: str
    better: int
    compute: Measurement  # where both maps have the structure
    worst: "float | Measurement"  # where only one has it, or the prediction cannot be read
    best: float  # for the mean that counts a structure which both lack as perfect
    is_default: bool = False  # if not, --also adds it
    needs_spacing: bool = False
    computes_one_empty: bool = False  # if so, `worst` is only for a prediction that cannot be read
    close_within: float | None = None  # of the best run, to be marked as close to it
    needs_probabilities: bool = False

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title


def _in_mm(title: str, compute: Measurement, is_default: bool = False, close: float | None = None) -> Metric:
    metric = Metric(title, "mm", LOWER, compute, lambda pair: pair.grid.measured.diagonal_mm, 0, is_default)
    return metric._replace(needs_spacing=True, close_within=close)


def _in_voxels(title: str, compute: Measurement) -> Metric:
    return Metric(
        title, "voxels", LOWER, compute, worst=lambda pair: pair.grid.measured.diagonal_voxels, best=0
    )


def _overlap(title: str, compute: Measurement, close: float | None = None) -> Metric:
    return Metric(title, "", HIGHER, compute, worst=0, best=1, is_default=True, close_within=close)


def _volume(title: str, compute: Measurement) -> Metric:
    return Metric(title, "ml", NEITHER, compute, worst=compute, best=0, is_default=True)


def _of_probabilities(title: str, name: str, worst: "float | Measurement" = 1) -> Metric:
    def compute(pair: "StructurePair") -> float:
        return getattr(pair.calibration, name, math.nan)

    return Metric(title, "", LOWER, compute, worst, best=0, computes_one_empty=True, needs_probabilities=True)


# The allowances of Dice and HD are the ACDC paper's own.
METRICS = {
    "dice": _overlap("Dice", lambda pair: pair.overlap.dice, close=0.02),
    "jaccard": _overlap("Jaccard", lambda pair: pair.overlap.jaccard),
    "sensitivity": _overlap("Sensitivity", lambda pair: pair.overlap.sensitivity),
    "specificity": Metric(
        "Specificity",
        "",
        HIGHER,
        lambda pair: pair.overlap.specificity(pair.grid.n_voxels),
        worst=0,
        best=1,
        is_default=True,
        computes_one_empty=True,
    ),
    "precision": _overlap("Precision", lambda pair: pair.overlap.precision),
    "hd_mm": _in_mm("HD", lambda pair: pair.in_mm.pooled.largest, is_default=True, close=2.3),
    "hd95_mm": _in_mm("HD95", lambda pair: pair.in_mm.pooled.percentile(95), is_default=True),
    "assd_mm": _in_mm("ASSD", lambda pair: pair.in_mm.pooled.mean, is_default=True),
    "nsd": Metric(
        "NSD",
        "",
        HIGHER,
        lambda pair: pair.in_mm.pooled.share_within(pair.nsd_tolerance_mm),
        worst=0,
        best=1,
        is_default=True,
        needs_spacing=True,
    ),
    "volume_ml": _volume("Volume", lambda pair: pair.overlap.predicted * pair.grid.voxel_ml),
    "reference_volume_ml": _volume(
        "Reference volume", lambda pair: pair.overlap.reference * pair.grid.voxel_ml
    ),
    "hd95_max_mm": _in_mm("HD95 max", lambda pair: max(way.percentile(95) for way in pair.in_mm.directions)),
    "masd_mm": _in_mm("MASD", lambda pair: sum(way.mean for way in pair.in_mm.directions) / 2),
    "hd95_voxels": _in_voxels("HD95", lambda pair: pair.in_voxels.pooled.percentile(95)),
    "asd_voxels": _in_voxels("ASD", lambda pair: pair.in_voxels.from_prediction.mean),
    "hd_mesh_mm": _in_mm("Mesh HD", lambda pair: pair.mesh_hausdorff_mm()),
    "ece": _of_probabilities("Expected calibration error", "ece"),
    "ace": _of_probabilities("Average calibration error", "ace"),
    "brier": _of_probabilities("Brier score", "brier"),
    "nll": _of_probabilities("Negative log-likelihood", "nll", worst=lambda pair: pair.worst_nll),
}
DEFAULT_METRICS = tuple(name for name, metric in METRICS.items() if metric.is_default)
FURTHER_METRICS = tuple(name for name in METRICS if name not in DEFAULT_METRICS)
CHALLENGE_METRICS = ("dice", "hd_mm")
ERROR = "_error"  # after a clinical measure's name, it names the absolute error as a metric


def direction_of(metric: str) -> int:
    """Whether higher or lower is better, of a metric or of a measure's error."""
    return LOWER if metric.endswith(ERROR) else METRICS[metric].better


class GeometricMean(NamedTuple):
    """One mean of geometric.csv."""

    metric: str
    structure: str = ALL
    phase: str = ALL

    @property
    def column(self) -> str:
        """Its name in leaderboard.csv, such as `dice_lv_ed`."""
        return "_".join(part.lower() for part in self if part not in (ALL, SINGLE))

    def __str__(self) -> str:
        """Its name in a gate, such as `dice.lv.ed`."""
        return ".".join(part.lower() for part in self if part != ALL)


class Mark(Enum):
    """What sets a cell apart: it is the best of its column, or close to that."""

    BEST = auto()
    CLOSE = auto()
