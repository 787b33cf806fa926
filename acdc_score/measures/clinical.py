"""The clinical measures of one study, taken alike of a run and of the reference."""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, cast

from acdc_score.core.keys import LV, MYO, PHASES, RV, SINGLE, Key, Scan, Status
from acdc_score.core.measures import WALL, Measure, MeasureTable, MeasureValue, joined_tables
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.views import LONG_AXIS, planes_among, scans_with_volumes
from acdc_score.structs import Struct

if TYPE_CHECKING:
    from acdc_score.measures.long_axis import Discs
    from acdc_score.measures.wall import Thickness


class Features(Struct, frozen=True):
    """All that the clinical measures need of one label map. It holds no voxel."""

    counts: Mapping[str, int]  # of voxels, by structure
    voxel_ml: float  # undefined for one slice, and without a voxel size
    is_stack: bool
    by_measure: Mapping[str, float]  # for the measures that are not made from a volume
    thickness: "Thickness | None" = None
    discs: "Discs | None" = None  # of the LV in a long-axis view

    @property
    def has_spacing(self) -> bool:
        return self.discs.has_spacing if self.discs else not math.isnan(self.voxel_ml)


def features_of(segmentation: Segmentation, key: Key, measures: Mapping[str, Measure]) -> Features:
    """Only what these measures need at this view and phase."""
    grid, thickness, discs = segmentation.grid, None, None
    is_long_axis = key.view in LONG_AXIS and bool(grid.flat_axes)
    by_measure = {
        name: each.feature(segmentation)
        for name, each in measures.items()
        if each.feature and key.frame in each.phases
    }
    if not is_long_axis and any(measure.group == WALL for measure in measures.values()):
        from acdc_score.measures.wall import thickness_of  # which a plain run does without

        thickness = thickness_of(segmentation.labels, *map(segmentation.codes_of, (LV, MYO, RV)))
        by_measure |= dict.fromkeys(("wall_mean", "wall_thickening"), thickness.mean_mm)
        by_measure["wall_max"] = thickness.max_mm
    if is_long_axis and key.frame in PHASES and measures and segmentation.count_of(LV):
        from acdc_score.measures.long_axis import discs_of

        discs = discs_of(segmentation.part_of(LV))
    counts = dict(zip(segmentation.structures, segmentation.counts, strict=True))
    return Features(counts, grid.voxel_ml, not grid.flat_axes, by_measure, thickness, discs)


def measures_of_cases(
    cases: Mapping[Key, Features | Status], measures: Mapping[str, Measure]
) -> MeasureTable:
    """The measures of a study's ED and ES, or of its one frame. A status says why a map is unread."""
    scans = list(dict.fromkeys(key.scan for key in cases))
    table: MeasureTable = {}
    for scan in scans:
        by_simpson = scan.view in LONG_AXIS and scan in scans_with_volumes(scans)
        views = planes_among(scans) if by_simpson else [scan]
        by_phase = {
            key.phase: [cases.get(view.at(key.frame), Status.MISSING) for view in views]
            for key in cases
            if key.scan == scan
        }
        for name, measure in measures.items():
            if (
                measure.group in ("", WALL)
                and not measure.is_per_m2
                and all(map(by_phase.__contains__, measure.phases))
            ):
                # Only the LV is measured in two views.
                maps = [by_phase[phase][0 if measure.structure == LV else -1 :] for phase in measure.phases]
                table.setdefault(name, {})[scan] = _value_of(name, measure, maps, by_simpson)
    return table


def _value_of(
    name: str, measure: Measure, maps: Sequence[Sequence[Features | Status]], by_simpson: bool
) -> MeasureValue:
    """`maps` holds the views that give the measure, for each of its phases."""
    for view in chain(*maps):
        if not isinstance(view, Features):
            return MeasureValue(status=view)
    numbers, lacks_structure, read = [], False, cast("Sequence[Sequence[Features]]", maps)
    # A ratio needs no voxel size, as long as none of its maps has one.
    is_ratio = measure.is_ejection_fraction and not any(view.has_spacing for view in chain(*read))
    for views in read:
        count = min(view.counts[measure.structure] for view in views)
        lacks_structure |= not (count or measure.may_be_zero)
        if not measure.is_from_volumes:
            numbers.append(views[-1].by_measure.get(name, math.nan))
        elif views[-1].is_stack:
            numbers.append(views[-1].counts[measure.structure] * (1 if is_ratio else views[-1].voxel_ml))
        elif by_simpson and measure.structure == LV and measure.phases != (SINGLE,):
            numbers.append(_simpson_volume(views, is_ratio) if count else 0.0)
        else:
            numbers.append(math.nan)
    number = math.nan if any(map(math.isnan, numbers)) else float(measure.formula(*numbers))
    return MeasureValue.of(number, lacks_structure)


def _simpson_volume(views: Sequence[Features], is_ratio: bool) -> float:
    """In ml. For a ratio any unit does, so that needs no pixel size."""
    from acdc_score.measures.long_axis import simpson_ml

    discs = [view.discs for view in views if view.discs]
    return (
        simpson_ml(discs)
        if len(discs) == len(views) and (is_ratio or all(view.has_spacing for view in discs))
        else math.nan
    )


def measures_of_rows(rows: Mapping[Scan, Mapping[str, float]]) -> MeasureTable:
    """From the rows of a table of volumes."""
    return joined_tables(
        {name: {scan: MeasureValue.of(number)}} for scan, row in rows.items() for name, number in row.items()
    )
