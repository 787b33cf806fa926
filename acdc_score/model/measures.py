"""The tables of geometric metrics, clinical measures and row statuses."""

from enum import StrEnum
from typing import NamedTuple


class Metric(NamedTuple):
    title: str
    unit: str
    better: int  # +1 when higher is better, -1 when lower is, 0 when neither


DEFAULT_METRICS = {
    "dice": Metric("Dice", "", +1),
    "jaccard": Metric("Jaccard", "", +1),
    "sensitivity": Metric("Sensitivity", "", +1),
    "specificity": Metric("Specificity", "", +1),
    "precision": Metric("Precision", "", +1),
    "hd_mm": Metric("HD", "mm", -1),
    "hd95_mm": Metric("HD95", "mm", -1),
    "assd_mm": Metric("ASSD", "mm", -1),
    "nsd": Metric("NSD", "", +1),
    "volume_ml": Metric("Volume", "ml", 0),
    "reference_volume_ml": Metric("Reference volume", "ml", 0),
}
FURTHER_METRICS = {
    "hd95_max_mm": Metric("HD95 max", "mm", -1),
    "masd_mm": Metric("MASD", "mm", -1),
    "hd95_voxels": Metric("HD95", "voxels", -1),
    "asd_voxels": Metric("ASD", "voxels", -1),
    "hd_mesh_mm": Metric("Mesh HD", "mm", -1),
}
METRICS = DEFAULT_METRICS | FURTHER_METRICS
RANKED_METRICS = ("dice", "hd_mm")


class Measure(NamedTuple):
    title: str
    unit: str
    structure: str
    phases: tuple[str, ...]


MEASURES = {
    "lv_edv": Measure("LV ED volume", "ml", "LV", ("ED",)),
    "lv_esv": Measure("LV ES volume", "ml", "LV", ("ES",)),
    "lv_sv": Measure("LV stroke volume", "ml", "LV", ("ED", "ES")),
    "lv_ef": Measure("LV ejection fraction", "%", "LV", ("ED", "ES")),
    "rv_edv": Measure("RV ED volume", "ml", "RV", ("ED",)),
    "rv_esv": Measure("RV ES volume", "ml", "RV", ("ES",)),
    "rv_sv": Measure("RV stroke volume", "ml", "RV", ("ED", "ES")),
    "rv_ef": Measure("RV ejection fraction", "%", "RV", ("ED", "ES")),
    "myo_mass": Measure("Myocardial ED mass", "g", "MYO", ("ED",)),
    "myo_esv": Measure("Myocardial ES volume", "ml", "MYO", ("ES",)),
    "lv_edv_bsa": Measure("LV ED volume index", "ml/m2", "LV", ("ED",)),
    "rv_edv_bsa": Measure("RV ED volume index", "ml/m2", "RV", ("ED",)),
    "myo_mass_bsa": Measure("Myocardial mass index", "g/m2", "MYO", ("ED",)),
}

# The two measures in each of the challenge's three tables, and what it showed of them.
CHALLENGE_MEASURES = {"LV": ("lv_ef", "lv_edv"), "RV": ("rv_ef", "rv_edv"), "MYO": ("myo_mass", "myo_esv")}
CHALLENGE_STATISTICS = ("corr", "bias", "std")


class Status(StrEnum):
    OK = "ok"
    ABSENT = "absent"
    EMPTY = "empty"
    SPURIOUS = "spurious"
    MISSING = "missing"
    INVALID = "invalid"


FAILURES = frozenset(Status) - {Status.OK, Status.ABSENT}


def mean_column(metric: str, structure: str, phase: str) -> str:
    """The leaderboard's name for a mean, such as `dice_lv_ed`."""
    return f"{metric}_{structure}_{phase}".lower()
