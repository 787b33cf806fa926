"""The clinical measures, and the status of a row."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from acdc_score.model.cases import ED, ES, LV, MYO, RV
from acdc_score.model.text import Word

if TYPE_CHECKING:
    from acdc_score.measuring.segmentation import Segmentation

MYOCARDIUM_G_PER_ML = 1.05

# By measure, then by patient. NaN stands for a value that should be there, and is not.
Values: TypeAlias = Mapping[str, Mapping[str, float]]


def as_it_is(feature: Any) -> Any:
    return feature


def wall_between_contours_ml(drawn: "Segmentation") -> float:
    """What the epicardium holds, less what the endocardium holds.

    It is the myocardium unless the two cross.
    """
    n_outside = sum(count for at, count in enumerate(drawn.wall.n_outside) if at not in drawn.wall.undrawn)
    return (drawn.count_of(MYO) - n_outside) * drawn.grid.voxel_ml if drawn.count_of(MYO) else math.nan


def mass_g(volume_ml: float) -> float:
    return volume_ml * MYOCARDIUM_G_PER_ML


def stroke_volume_ml(edv_ml: float, esv_ml: float) -> float:
    return edv_ml - esv_ml


def ejection_fraction(edv: float, esv: float) -> float:
    """In percent. A prediction with no volume at ED is a failure, and counts as 0."""
    return 100 * (edv - esv) / edv if edv else 0.0


class Measure(NamedTuple):
    """One number per patient, taken alike of a prediction and of the reference."""

    title: str
    short_title: str  # in its structure's own table
    unit: str
    structure: str
    phases: tuple[str, ...]
    formula: Callable[..., float] = as_it_is  # from the feature of each phase
    feature: "Callable[[Segmentation], Any] | None" = None  # of a label map; by default the structure's ml
    is_per_m2: bool = False
    thresholds: tuple[int, ...] = ()  # on which treatment turns

    @property
    def is_ejection_fraction(self) -> bool:
        return self.formula is ejection_fraction


def _of_ventricle(name: str, ef_thresholds: tuple[int, ...] = ()) -> dict[str, Measure]:
    measures = {
        "edv": Measure(f"{name} ED volume", "ED volume", "ml", name, (ED,)),
        "esv": Measure(f"{name} ES volume", "ES volume", "ml", name, (ES,)),
        "sv": Measure(f"{name} stroke volume", "SV", "ml", name, (ED, ES), stroke_volume_ml),
        "ef": Measure(
            f"{name} ejection fraction",
            "EF",
            "%",
            name,
            (ED, ES),
            ejection_fraction,
            thresholds=ef_thresholds,
        ),
    }
    return {f"{name.lower()}_{ending}": measure for ending, measure in measures.items()}


MEASURES = {
    **_of_ventricle(LV, ef_thresholds=(35, 40, 50)),
    **_of_ventricle(RV),
    "myo_mass": Measure("Myocardial ED mass", "ED mass", "g", MYO, (ED,), mass_g),
    "myo_esv": Measure("Myocardial ES volume", "ES volume", "ml", MYO, (ES,)),
    "lv_edv_bsa": Measure("LV ED volume index", "ED volume", "ml/m2", LV, (ED,), is_per_m2=True),
    "rv_edv_bsa": Measure("RV ED volume index", "ED volume", "ml/m2", RV, (ED,), is_per_m2=True),
    "myo_mass_bsa": Measure("Myocardial mass index", "ED mass", "g/m2", MYO, (ED,), mass_g, is_per_m2=True),
}

# The two measures in each of the challenge's three tables, and what it showed of them.
CHALLENGE_MEASURES = {LV: ("lv_ef", "lv_edv"), RV: ("rv_ef", "rv_edv"), MYO: ("myo_mass", "myo_esv")}
CHALLENGE_STATISTICS = ("corr", "bias", "std")


class Status(Word):
    OK = "ok"
    ABSENT = "absent"
    EMPTY = "empty"
    SPURIOUS = "spurious"
    MISSING = "missing"
    INVALID = "invalid"


FAILURES = frozenset(Status) - {Status.OK, Status.ABSENT}


class TableKind(Word):
    """Which tables are printed."""

    CHALLENGE = "challenge"
    PAPER = "paper"
    CLINICAL = "clinical"
