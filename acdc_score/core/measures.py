"""The clinical measures, and the table in which one side has its values of them."""

import math
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from acdc_score.core.keys import ED, ES, LV, MYO, RV, SINGLE, Scan, Status
from acdc_score.structs import Struct, replace

if TYPE_CHECKING:
    from acdc_score.core.segmentation import Segmentation

MYOCARDIUM_G_PER_ML = 1.05
# The measures that are costly, and so are taken only if --measures names their group.
WALL, CINE, ATRIA = "wall", "cine", "atria"
GROUPS = (WALL, CINE, ATRIA)
INFARCT = ("INFARCT", "SCAR")


def as_it_is(feature: Any) -> Any:
    return feature


def wall_between_contours_ml(segmentation: "Segmentation") -> float:
    """What the epicardium holds, less what the endocardium holds.

    It is the myocardium unless the two cross.
    """
    n_outside = sum(
        count for at, count in enumerate(segmentation.wall.n_outside) if at not in segmentation.wall.undrawn
    )
    n_voxels = segmentation.count_of(MYO)
    return (n_voxels - n_outside) * segmentation.grid.voxel_ml if n_voxels else 0.0


def infarct_percent(segmentation: "Segmentation") -> float:
    """Of all the muscle, whether or not the labels count the infarct as myocardium."""
    infarct, muscle = (segmentation.codes_of(*names) for names in (INFARCT, (MYO, *INFARCT)))
    n_infarct, n_muscle = (segmentation.count_with(codes) for codes in (infarct, muscle))
    return 100 * n_infarct / n_muscle if infarct and n_muscle else math.nan


def thickening_percent(ed_mm: float, es_mm: float) -> float:
    return 100 * (es_mm - ed_mm) / ed_mm


def mass_g(volume_ml: float) -> float:
    """The mass of this much heart muscle."""
    return volume_ml * MYOCARDIUM_G_PER_ML


def stroke_volume_ml(edv_ml: float, esv_ml: float) -> float:
    """What a ventricle ejects in one beat."""
    return edv_ml - esv_ml


def ejection_fraction(edv: float, esv: float) -> float:
    """In percent. A prediction with no volume at ED is a failure, and counts as 0."""
    return 100 * (edv - esv) / edv if edv else 0.0


class Measure(Struct, frozen=True):
    """One number per patient, taken alike of a prediction and of the reference."""

    title: str
    short_title: str  # in its structure's measure table
    unit: str
    structure: str
    phases: tuple[str, ...]
    formula: Callable[..., float] = as_it_is  # from the feature of each phase
    feature: "Callable[[Segmentation], Any] | None" = None  # of a label map; by default the structure's ml
    is_per_m2: bool = False
    thresholds: tuple[float, ...] = ()  # on which a diagnosis or a treatment turns
    group: str = ""  # one of GROUPS, each of which has its measure function of a study in measures/
    may_be_zero: bool = False  # as the volume of a scar, which healthy patients lack

    @property
    def is_ejection_fraction(self) -> bool:
        return self.formula is ejection_fraction

    @property
    def is_from_volumes(self) -> bool:
        return not (self.feature or self.group)

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.unit})"

    @property
    def in_sentence(self) -> str:
        """Its title, without the capital of an ordinary word."""
        return self.title[0].lower() + self.title[1:] if self.title[1].islower() else self.title

    @property
    def unit_of_difference(self) -> str:
        return "points" if self.unit == "%" else self.unit


def _of_ventricle(name: str, ef_thresholds: tuple[float, ...]) -> dict[str, Measure]:
    fraction = Measure(f"{name} ejection fraction", "EF", "%", name, (ED, ES), ejection_fraction)
    measures = {
        "edv": Measure(f"{name} ED volume", "ED volume", "ml", name, (ED,)),
        "esv": Measure(f"{name} ES volume", "ES volume", "ml", name, (ES,)),
        "sv": Measure(f"{name} stroke volume", "SV", "ml", name, (ED, ES), stroke_volume_ml),
        "ef": replace(fraction, thresholds=ef_thresholds),
    }
    return {f"{name.lower()}_{ending}": measure for ending, measure in measures.items()}


def _of_atrium(name: str) -> dict[str, Measure]:
    measures = {
        "max": Measure(f"{name} largest volume", "Largest", "ml", name, (ED, ES)),
        "min": Measure(f"{name} smallest volume", "Smallest", "ml", name, (ED, ES)),
        "ef": Measure(f"{name} emptying fraction", "EF", "%", name, (ED, ES), ejection_fraction),
    }
    return {f"{name.lower()}_{ending}": replace(measure, group=ATRIA) for ending, measure in measures.items()}


def _of_wall(title: str, unit: str, phases: tuple[str, ...], **more: Any) -> Measure:
    return Measure(title, title, unit, MYO, phases, group=WALL, **more)


def _of_cycle(title: str, unit: str) -> Measure:
    return Measure(title, title, unit, LV, (ED, ES), group=CINE)


def volume_name(structure: str) -> str:
    """Of the measure that a structure has in data with no phase."""
    return re.sub(r"\W", "_", f"{structure}_volume".lower())


MEASURES = {
    **_of_ventricle(LV, ef_thresholds=(35, 40, 50)),
    **_of_ventricle(RV, ef_thresholds=(40,)),
    "myo_mass": Measure("Myocardial ED mass", "ED mass", "g", MYO, (ED,), mass_g),
    "myo_esv": Measure("Myocardial ES volume", "ES volume", "ml", MYO, (ES,)),
    "lv_edv_bsa": Measure("LV ED volume index", "ED volume", "ml/m2", LV, (ED,), is_per_m2=True),
    "rv_edv_bsa": Measure("RV ED volume index", "ED volume", "ml/m2", RV, (ED,), is_per_m2=True),
    "myo_mass_bsa": Measure("Myocardial mass index", "ED mass", "g/m2", MYO, (ED,), mass_g, is_per_m2=True),
    "infarct_share": Measure("Infarct's share", "Infarct", "%", MYO, (SINGLE,), feature=infarct_percent),
    "wall_mean": _of_wall("Mean wall thickness", "mm", (ED,)),
    "wall_max": _of_wall("Thickest wall", "mm", (ED,), thresholds=(15,)),
    "wall_thickening": _of_wall("Wall thickening", "%", (ED, ES), formula=thickening_percent),
    "lv_per": _of_cycle("LV peak ejection", "ml/s"),
    "lv_pfr_early": _of_cycle("LV peak early filling", "ml/s"),
    "lv_pfr_late": _of_cycle("LV peak late filling", "ml/s"),
    "lv_co": _of_cycle("Cardiac output", "l/min"),
    **_of_atrium("LA"),
    **_of_atrium("RA"),
}

# The two measures in each of the challenge's three tables, and what it showed of them.
CHALLENGE_MEASURES = {LV: ("lv_ef", "lv_edv"), RV: ("rv_ef", "rv_edv"), MYO: ("myo_mass", "myo_esv")}
CHALLENGE_STATISTICS = ("corr", "bias", "std")


class MeasureValue(NamedTuple):
    """One measure of one scan on one side: a number, or the reason for none."""

    number: float = math.nan
    # EMPTY: a map lacks the structure, and the number is what 0 ml gives. MISSING, INVALID: a map was not
    # read. ABSENT: the input cannot give the measure, as without a voxel size or with a blank cell.
    status: Status = Status.ABSENT

    @classmethod
    def of(cls, number: float, lacks_structure: bool = False) -> "MeasureValue":
        return cls(
            number, Status.EMPTY if lacks_structure else Status.ABSENT if math.isnan(number) else Status.OK
        )


# By measure, then by scan. Label maps, a table of volumes and saved results each give one.
MeasureTable: TypeAlias = dict[str, dict[Scan, MeasureValue]]


def joined_tables(tables: Iterable[MeasureTable]) -> MeasureTable:
    """One table with the values of all. Where two have a value in one place, the later table's counts."""
    joined: MeasureTable = {}
    for table in tables:
        for name, values in table.items():
            joined.setdefault(name, {}).update(values)
    return joined


class NormalRange(Struct, frozen=True):
    """One row of the file of --normal. A limit that is left blank is infinite."""

    line: int
    measure: str
    sex: str  # empty for anyone
    age_from: float
    age_to: float
    low: float
    high: float

    def fits(self, sex: str, age: float) -> bool:
        """An unknown age is NaN, and fits only a range for all ages."""
        is_for_all_ages = math.isinf(self.age_from) and math.isinf(self.age_to)
        return self.sex in ("", sex) and (is_for_all_ages or self.age_from <= age <= self.age_to)
