"""Which of a reference's files is which case."""

import posixpath
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from acdc_score.core.findings import Finding, Problem
from acdc_score.core.keys import PHASES, SINGLE, Case, Patient, patient_key
from acdc_score.core.text import first_few
from acdc_score.errors import UnusableReferenceError
from acdc_score.formats.readers import INFO_FILE
from acdc_score.pairing.names import (
    Kind,
    Name,
    Naming,
    Rivals,
    first_kind_present,
    frames_of,
    guess_phases,
    names_by_patient,
    parse_names,
)

# Among names without a phase, a bare one is the MRI if any has a suffix.
_STANDINGS = ([Kind.TRUTH], [Kind.SEGMENTATION], [Kind.BARE])


@dataclass
class Layout:
    patients: dict[str, Patient] = field(default_factory=dict)
    described: dict[str, Patient] = field(default_factory=dict)  # by an Info.cfg, with or without label maps
    label_maps: dict[Case, list[Name]] = field(default_factory=dict)
    series: dict[str, Name] = field(default_factory=dict)  # by patient: labels in 4D
    images: dict[Case, Name] = field(default_factory=dict)
    image_series: dict[str, Name] = field(default_factory=dict)
    phases_by_order: set[str] = field(default_factory=set)  # patients whose lower frame was taken for ED
    findings: list[Finding] = field(default_factory=list)


def is_marked_as_truth(paths: Collection[str]) -> bool:
    has_info = any(posixpath.basename(path).lower() == INFO_FILE for path in paths)
    return has_info or any(name.kind == Kind.TRUTH for name in parse_names(paths, Naming())[0])


def lay_out_reference(
    names: Sequence[Name], infos: Mapping[str, Patient], is_series: Callable[[Name], bool]
) -> Layout:
    """`infos` holds each folder's Info.cfg, named after the folder."""
    layout = Layout(described=infos_by_patient(infos, names))
    phased = [name for name in names if name.phase is not None]
    others = [name for name in names if name.phase is None]
    has_truth = any(name.kind == Kind.TRUTH for name in phased)
    label_maps = first_kind_present(others, [[Kind.TRUTH]] if has_truth else _STANDINGS)
    counting = set(label_maps)
    images = [name for name in others if name.kind in (Kind.IMAGE, Kind.BARE) and name not in counting]
    has_phases = phased or any(patient.frames for patient in layout.described.values())
    if not has_phases and not (label_maps and is_series(label_maps[0])):
        _name_unlabelled([name for name in images if name.kind == Kind.BARE], label_maps, layout)
        _add_single_phases(layout, label_maps, images)
        return layout
    series = [name for name in label_maps if not has_phases or is_series(name)]
    _add_phases(layout, phased, has_truth, has_series=bool(series))
    for key, rivals in names_by_patient(series).items():
        patient = layout.patients.setdefault(key, _patient(key, rivals[0], layout))
        (layout.series[key],) = _choose(rivals, patient, "", layout)
    layout.image_series = {name.patient: name for name in images if name.patient in layout.patients}
    understood = {
        *series,
        *(name for name in images if name.kind == Kind.IMAGE or name.patient in layout.patients),
    }
    for name in (name for name in others if name not in understood):
        problem = Problem(
            "unrecognised-file",
            "The name of this reference file gives no patient and phase",
            "It is left out. If it is a case, describe the names with --reference-pattern.",
        )
        layout.findings.append(problem.at("", file=name.path))
    return layout


def _patient(key: str, name: Name, layout: Layout) -> Patient:
    return replace(
        layout.described.get(key, Patient("")), name=name.spelling, person=name.person, aliases=name.aliases
    )


def _name_unlabelled(bare: Sequence[Name], suffixed: Sequence[Name], layout: Layout) -> set[Name]:
    """Where most labels have a file of the bare name beside them, those are scans.

    So are the ones without.
    """
    labelled = {(name.patient, name.phase) for name in suffixed}
    alone = [name for name in bare if (name.patient, name.phase) not in labelled]
    if 2 * (len(bare) - len(alone)) <= len(labelled):
        return set()
    for name in alone:
        problem = Problem("unlabelled-scan", "The reference has this scan, but no label file for it")
        layout.findings.append(
            problem.at("", name.spelling, str(name.phase) if name.phase in PHASES else "", name.path)
        )
    return set(alone)


def _add_single_phases(layout: Layout, label_maps: Sequence[Name], images: Sequence[Name]) -> None:
    for key, rivals in names_by_patient(label_maps or images).items():
        layout.patients[key] = patient = _patient(key, rivals[0], layout)
        if label_maps:
            layout.label_maps[Case(key, SINGLE)] = _choose(rivals, patient, SINGLE, layout)
    layout.images = {
        Case(name.patient, SINGLE): name for name in reversed(images) if name.patient in layout.patients
    }


def _add_phases(layout: Layout, names: Sequence[Name], has_truth: bool, has_series: bool) -> None:
    kinds = (Kind.TRUTH if has_truth else Kind.SEGMENTATION, Kind.BARE)
    bare, suffixed = ([name for name in names if name.kind == kind] for kind in kinds[::-1])
    unlabelled = _name_unlabelled(bare, suffixed, layout)
    label_maps = names_by_patient(name for name in names if name.kind in kinds and name not in unlabelled)
    images = names_by_patient(name for name in names if name.kind == Kind.IMAGE)
    # Without any label map this is a hidden test set, whose images and Info.cfg give the cases.
    for key in label_maps or ({} if has_series else images | layout.described):
        files = label_maps.get(key) or images.get(key, [])
        patient = _patient(key, files[0], layout) if files else layout.described[key]
        if not patient.frames:
            patient = replace(patient, frames=_guess_frames(patient, files, layout))
        layout.patients[key] = patient
        for phase, rivals in _by_phase(label_maps.get(key, []), patient).items():
            best = first_kind_present(rivals, [[kind] for kind in kinds])
            layout.label_maps[Case(key, phase)] = _choose(best, patient, phase, layout)
            layout.images |= {Case(key, phase): name for name in rivals if name.kind != best[0].kind}
        for phase, rivals in _by_phase(images.get(key, []), patient).items():
            layout.images[Case(key, phase)] = rivals[0]
        _refuse_contradiction(key, label_maps.get(key, []), layout)


def infos_by_patient(infos: Mapping[str, Patient], names: Sequence[Name]) -> dict[str, Patient]:
    residents: dict[str, set[str]] = {}
    with_phases = {name.folder for name in names if name.phase is not None}
    for name in names:
        if name.phase is not None or (name.folder not in with_phases and name.kind != Kind.IMAGE):
            residents.setdefault(name.folder, set()).add(name.patient)
    described: dict[str, Patient] = {}
    for folder, info in infos.items():
        in_folder = residents.get(folder, set())
        key = next(iter(in_folder)) if len(in_folder) == 1 else patient_key(info.name)
        if in_folder and key not in in_folder:
            raise UnusableReferenceError(
                f"The reference's {posixpath.join(folder, 'Info.cfg')} lies beside the files of several "
                "patients, so it is unclear whose it is. Give each patient a folder, or remove it."
            )
        if replace(described.setdefault(key, info), name="") != replace(info, name=""):
            raise UnusableReferenceError(
                f"The reference has two different Info.cfg for {key}, one in {folder}. Remove one."
            )
    return described


def _guess_frames(patient: Patient, names: list[Name], layout: Layout) -> dict[str, int]:
    frames = frames_of(names)
    phases = guess_phases(frames)
    if frames and not phases:
        raise UnusableReferenceError(
            f"The reference has frames {first_few(frames)} of {patient.name} and does not say "
            "which are ED and ES. "
            "Add the patient's Info.cfg, or name the two files _ED and _ES."
        )
    if len(frames) == 1:
        phase = phases[frames[0]]
        seen = f"The reference has only frame {frames[0]} and no Info.cfg, so it was taken for {phase}"
        layout.findings.append(Problem("phase-guessed", seen).at("", patient.name, phase, names[0].path))
    elif frames:
        layout.phases_by_order.add(patient_key(patient.name))
    return {phase: frame for frame, phase in phases.items()}


def _by_phase(names: list[Name], patient: Patient) -> dict[str, list[Name]]:
    grouped = {
        phase: [name for name in names if name.phase in (phase, patient.frames.get(phase))]
        for phase in PHASES
    }
    return {phase: rivals for phase, rivals in grouped.items() if rivals}


def _choose(names: Sequence[Name], patient: Patient, phase: str, layout: Layout) -> list[Name]:
    counting, lower, repeated = Rivals.of(names)
    if repeated:
        which = f"{patient.name} {phase}" if phase in PHASES else patient.name
        raise UnusableReferenceError(
            f"The reference has several files for {which}: {first_few(name.path for name in repeated)}. "
            "Keep one, or tell them apart with --reference-pattern."
        )
    for name in lower:
        problem = Problem("subfolder-skipped", f"The reference's {counting[0].path} lies above it and counts")
        layout.findings.append(problem.at("", patient.name, phase, name.path))
    return counting


def _refuse_contradiction(key: str, label_maps: list[Name], layout: Layout) -> None:
    """Further labelled frames are fine beside ED and ES, but not in place of them."""
    patient = layout.patients[key]
    strays = [name.path for name in label_maps if name.phase not in (*PHASES, *patient.frames.values())]
    if strays and not all(Case(key, phase) in layout.label_maps for phase in PHASES):
        raise UnusableReferenceError(
            f"The reference's {strays[0]} is neither ED nor ES: the Info.cfg of {patient.name} gives frames "
            f"{patient.frames['ED']} and {patient.frames['ES']}. Correct the file's name or Info.cfg."
        )
