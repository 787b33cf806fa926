"""The groups of --measures, from what was measured of each patient to values, rows and notes."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from acdc_score.core.keys import BIPLANE, LONG_AXIS, Case, Patient
from acdc_score.core.measures import ATRIA, CINE, WALL, Values, ejection_fraction
from acdc_score.datasets.acdc import ACDC
from acdc_score.datasets.dataset import Dataset
from acdc_score.measures.features import THICKNESS, Features
from acdc_score.pairing.names import is_acdc_patient
from acdc_score.results.rows import SegmentRow
from acdc_score.summary.values import planes_of

if TYPE_CHECKING:
    from acdc_score.measures.cycles import AtriumFrames, Side

_NEEDS = {
    WALL: "short-axis slices at ED with an LV, a myocardium and a voxel size",
    CINE: "a 4D series of stacks whose header gives the voxel size and the time step",
    ATRIA: "a 2CH or 4CH view with a pixel size and the structure LA or RA, in every frame or at ED and ES",
}


def segment_rows(
    run: str,
    own: Mapping[Case, Features | None],
    true: Mapping[Case, Features | None] | None,
    dataset: Dataset,
    patients: Mapping[str, Patient],
) -> Iterator[SegmentRow]:
    """For the cases whose reference has segments, or without a reference for those that have their own."""
    is_acdc = (dataset.name, dataset.labels) == (ACDC.name, ACDC.labels)
    for case, features in own.items():
        # ACDC's headers say nothing true, but its arrays all lie alike.
        usual_turn = int(is_acdc and is_acdc_patient(case.patient))
        values_mm, true_mm = (
            side[THICKNESS].segments_mm(usual_turn) if side and THICKNESS in side else ()
            for side in (features, (true and true[case]) or None)
        )
        for at in range(len(values_mm if true is None else true_mm)):
            pair_mm = (side[at] if side else math.nan for side in (values_mm, true_mm))
            yield SegmentRow(run, patients[case.patient].name, case.phase, at + 1, *pair_mm)


def values_of_cycles(sides: Mapping[str, "Side"], patients: Mapping[str, Patient]) -> Values:
    """`sides` holds each patient's. A subject's atria stand under the last of its long-axis views."""
    values: dict[str, dict[str, float]] = {}
    planes = planes_of(sides, patients)
    for key, side in sides.items():
        members = planes.get(key, [] if patients[key].view in LONG_AXIS else [key])
        atria = {place: frames for member in members for place, frames in sides[member].atria.items()}
        for name, value in (side.values | _of_atria(atria)).items():
            values.setdefault(name, {})[key] = value
    return values


def _of_atria(atria: Mapping[tuple[str, str], "AtriumFrames"]) -> dict[str, float]:
    from acdc_score.measures.long_axis import area_length_ml  # which a plain run does without

    values: dict[str, float] = {}
    for name in dict.fromkeys(name for name, _ in atria):
        views = [view for view in LONG_AXIS if (name, view) in atria]
        # The RA lies outside the 2CH view.
        is_biplane = name == "la" and set(BIPLANE) <= set(views)
        films = [atria[name, view] for view in (BIPLANE if is_biplane else views[:1])]
        frames = [
            [seen for film in films if (seen := film.get(number))] for number in {*films[0], *films[-1]}
        ]
        is_whole = all(len(seen) == len(films) for seen in frames)
        volumes_ml = list(map(area_length_ml, frames)) if is_whole else [math.nan]
        ends_ml = max(volumes_ml), min(volumes_ml)
        values |= {
            f"{name}_max": ends_ml[0],
            f"{name}_min": ends_ml[1],
            f"{name}_ef": ejection_fraction(*ends_ml),
        }
    return values


def notes_on_groups(
    groups: Sequence[str],
    runs: Sequence[tuple[Collection[str], Mapping[str, Sequence[Any]]]],
    dataset: Dataset,
) -> Iterator[str]:
    """Why something that was asked for is not there. Each run is its measures, and its `details`."""
    given = {dataset.measures[name].group for names, _ in runs for name in names}
    for group in groups:
        if group not in given:
            yield f"--measures {group} gives no measure here. It needs {_NEEDS[group]}."
    if WALL in given and not any(details.get("segments") for _, details in runs):
        yield (
            "There are no AHA segments. They need three slices, an RV, and a header that tells the anterior "
            "wall from the inferior."
        )
