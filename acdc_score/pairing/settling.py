"""What only the reference's voxels can say: which frames are ED and ES, and whether its labels are binary."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.findings import Problem, Refusal, unusable_if_refused
from acdc_score.core.keys import ED, ES, HEART, LV, PHASES, Case
from acdc_score.core.labels import Labels, usual_structure
from acdc_score.datasets.acdc import ACDC
from acdc_score.datasets.presets import preset_advice
from acdc_score.formats.assembly import Loader, Stored, frames_of_series, labels_in
from acdc_score.formats.readers import open_series
from acdc_score.geometry.grids import holding, occupied_box
from acdc_score.options.parsing import require_same_structures
from acdc_score.options.steps import ReadingOptions
from acdc_score.pairing.reference import Reference
from acdc_score.parallel import process_count, run_tasks

# Reading a series takes about as long as scoring this many plain cases.
_CASES_PER_SERIES = 20


def with_phases_settled(
    reference: Reference,
    patients: Collection[str],
    phases: Collection[str],
    options: ReadingOptions,
    jobs: int | None,
    in_series: Collection[str] = (),
) -> Reference:
    """`in_series` holds the patients whose frames are needed even if their labels lie in named 3D files."""
    labels = options.reference_labels
    if late := {
        key for key in reference.phases_by_order if key in patients and _lv_grows(reference, key, labels)
    }:
        reference = _exchanged(reference, late)
    needed = [
        key
        for key, series in reference.series.items()
        if key in patients
        and (key in in_series or any(reference.cases[Case(key, phase)] is series for phase in phases))
    ]
    if not needed:
        return reference
    unknown = [key for key in needed if len(reference.patients[key].frames) < len(PHASES)]
    found = run_tasks(
        partial(_true_frames, options),
        [reference.series[key] for key in unknown],
        process_count(jobs, _CASES_PER_SERIES * len(unknown)),
    )
    series, known = dict(reference.series), dict(reference.patients)
    for key, (frames, n_frames) in zip(unknown, found, strict=True):
        known[key] = replace(known[key], frames=frames, first_frame=0)
        series[key] = series[key]._replace(n_frames=n_frames)
    numbered = replace(reference, patients=known, series=series)
    cases, images = dict(reference.cases), dict(reference.images)
    for case in (Case(key, phase) for key in needed for phase in phases):
        if cases[case] is reference.series[case.patient]:
            cases[case] = numbered.in_series(series[case.patient], case, phases)
            if cine := reference.image_series.get(case.patient):
                images[case] = numbered.in_series(cine, case, [case.phase]) or cine
    return replace(numbered, cases=cases, images=images)


def _lv_voxels(voxels: NDArray[Any], labels: Labels) -> int:
    box = occupied_box(voxels)
    labelled = voxels[box] if box else voxels[:0]
    whole = np.rint(labelled) if labelled.dtype.kind == "f" else labelled
    return int(np.count_nonzero(holding(whole, labels.by_structure.get(LV, ()))))


def _frames_by_lv(labels: Labels, ed_frame: int | None, stored: Stored) -> tuple[dict[str, int], int]:
    """The frames of ED and ES, from 0, and the number of all frames. Raises `Refusal`."""
    with open_series(stored.entry, stored.array) as series:
        sizes = [_lv_voxels(frame.voxels, labels) for frame in frames_of_series(series, labels)]
    labelled = [at for at, size in enumerate(sizes) if size]
    if len(labelled) < 2:
        raise Refusal(
            "shape-mismatch",
            f"{len(labelled)} of its {len(sizes)} frames have an LV under {labels}, "
            "so ED and ES cannot be found by its size",
            "Check --labels, or name the frames in an Info.cfg.",
        )
    ed = max(labelled, key=sizes.__getitem__) if ed_frame is None else ed_frame
    return {ED: ed, ES: min((at for at in labelled if at != ed), key=sizes.__getitem__)}, len(sizes)


def _true_frames(options: ReadingOptions, stored: Stored) -> tuple[dict[str, int], int]:
    with unusable_if_refused(stored.path):
        return _frames_by_lv(options.reference_labels, options.dataset.names.ed_frame, stored)


def _own_frames(options: ReadingOptions, stored: Stored) -> dict[str, int] | Problem:
    try:
        return _frames_by_lv(options.run_labels, options.dataset.names.ed_frame, stored)[0]
    except Refusal as refusal:
        return refusal.problem


def frames_of_runs(
    series: Sequence[Stored], options: ReadingOptions, jobs: int | None
) -> list[dict[str, int] | Problem]:
    """ED and ES of each series by its own LV, or why they cannot be found."""
    processes = process_count(jobs, _CASES_PER_SERIES * len(series))
    return run_tasks(partial(_own_frames, options), series, processes) if series else []


def _lv_grows(reference: Reference, patient: str, labels: Labels) -> bool:
    """Where nothing says which of two labelled frames is ED, it is the one with the larger LV."""
    sizes = []
    for phase in PHASES:
        if reference.has_labels and isinstance(stored := reference.cases.get(Case(patient, phase)), Stored):
            with unusable_if_refused(stored.path):
                volume = Loader(labels).load(stored)
            voxel_size = (
                math.prod(volume.header.grid.measured.spacing_mm)
                if volume.header and volume.voxels.ndim == 3
                else 1
            )
            sizes.append(_lv_voxels(volume.voxels, labels_in(volume, labels)) * voxel_size)
    return len(sizes) == 2 and sizes[0] < sizes[1]


def _exchanged(reference: Reference, late: set[str]) -> Reference:
    def moved(case: Case) -> Case:
        return case.other_phase if case.patient in late else case

    exchanged = {
        key: replace(patient, frames={ED: patient.frames[ES], ES: patient.frames[ED]})
        for key, patient in reference.patients.items()
        if key in late
    }
    return replace(
        reference,
        patients=reference.patients | exchanged,
        cases={case: reference.cases[moved(case)] for case in reference.cases},
        images={moved(case): image for case, image in reference.images.items()},
        phases_by_order=reference.phases_by_order - late,
    )


def with_labels_settled(reference: Reference, options: ReadingOptions) -> tuple[ReadingOptions, list[str]]:
    """Without --labels, a reference's files may name the structures, or be binary. Also gives notes."""
    notes = [options.dataset.note] if options.dataset.note and options.labels is None else []
    label_maps = reference.label_maps
    if options.labels is None and label_maps:
        named = sorted({part.structure for stored in label_maps for part in stored.parts if part.structure})
        if named and options.dataset == ACDC:
            values = {usual_structure(name) or name.upper(): () for name in named}
            if not values.keys() <= set(HEART):
                options = replace(
                    options,
                    labels=Labels.of({name: ACDC.labels.by_structure.get(name, ()) for name in values}),
                )
        elif (
            not named
            and options.dataset != ACDC
            and _are_binary(label_maps, reference.series.values(), options.reference_labels)
        ):
            options = _of_one_structure(options)
            notes.append(f"The reference's label maps are binary, so they were read as {options.labels}.")
        elif not named and options.dataset == ACDC and (advice := preset_advice(reference.source.paths)):
            notes.append(f"The reference was read with ACDC's labels, {ACDC.labels}. {advice}")
    require_same_structures(options)
    return options, notes


def _of_one_structure(options: ReadingOptions) -> ReadingOptions:
    """With the data set's structure of value 1 alone. Its unions, such as an epicardium, are not labelled."""

    def narrowed(labels: Labels) -> Labels:
        values = labels.by_structure[name]
        return Labels.of(
            {name: values}, {*labels.scored_values, *labels.background} - {*values}, labels.ignored
        )

    known = options.reference_labels
    name = known.structures[known.values.index((1,))]
    submitted = options.submission_labels and narrowed(options.run_labels)
    return replace(options, labels=narrowed(known), submission_labels=submitted)


def _are_binary(label_maps: Iterable[Stored], series: Collection[Stored], labels: Labels) -> bool:
    """It stops at the first map that is not, which is most often the first."""
    if len(labels.structures) == 1 or (1,) not in labels.values:
        return False
    has_any = False
    for stored in label_maps:
        with unusable_if_refused(stored.path):
            if stored in series:
                return False
            volume = Loader(labels).load(stored)
        inside = volume.voxels[volume.voxels != 0]
        if volume.labels or not any((inside == value).all() for value in (1, 255, 65535)):
            return False
        has_any |= inside.size > 0
    return has_any
