"""Which of a reference's files is which case."""

import posixpath
from collections.abc import Callable, Collection, Mapping, Sequence

from acdc_score.core.findings import Finding, Problem
from acdc_score.core.keys import ALL, PHASES, REFERENCE, SINGLE, Key, Scan, by_subject
from acdc_score.core.patients import Patient
from acdc_score.core.text import first_few
from acdc_score.errors import UnusableReferenceError
from acdc_score.formats.readers import INFO_FILE
from acdc_score.pairing.frames import Rivals, frames_of, guess_phases, lone_frames, names_by_scan
from acdc_score.pairing.names import Kind, Name, Naming, first_kind_present, parse_names
from acdc_score.structs import Struct, field, replace

# Among names without a phase, a bare one is the MRI if any has a suffix.
_STANDINGS = ([Kind.REFERENCE], [Kind.SEGMENTATION], [Kind.BARE])


class Layout(Struct):
    """The part that each file of a reference plays."""

    patients: dict[Scan, Patient] = field(default_factory=dict)
    described: dict[Scan, Patient] = field(default_factory=dict)  # by an Info.cfg, with or without label maps
    label_maps: dict[Key, list[Name]] = field(default_factory=dict)
    series: dict[Scan, Name] = field(default_factory=dict)  # labels in 4D
    images: dict[Key, Name] = field(default_factory=dict)
    image_series: dict[Scan, Name] = field(default_factory=dict)
    phases_by_order: set[Scan] = field(default_factory=set)  # whose lower frame was taken for ED
    findings: list[Finding] = field(default_factory=list)


def described_as(patient: Patient, info: Patient | None) -> Patient:
    """A patient as its files name it, with what its Info.cfg says."""
    if info is None:
        return patient
    return replace(
        patient, frames=info.frames, group=info.group, height_cm=info.height_cm, weight_kg=info.weight_kg
    )


def infos_by_scan(infos: Mapping[str, Patient], names: Sequence[Name]) -> dict[Scan, Patient]:
    """An Info.cfg describes the subject whose files lie beside it, or else the one that its folder names."""
    residents: dict[str, set[Scan]] = {}
    with_phases = {name.folder for name in names if name.phase is not None}
    for name in names:
        if name.phase is not None or (name.folder not in with_phases and name.kind != Kind.IMAGE):
            residents.setdefault(name.folder, set()).add(name.scan)
    described: dict[Scan, Patient] = {}
    for folder, info in infos.items():
        subjects = by_subject(residents.get(folder, [info.scan]))
        if len(subjects) > 1 and info.scan.subject not in subjects:
            raise UnusableReferenceError(
                f"The reference's {posixpath.join(folder, 'Info.cfg')} lies beside the files of several "
                "patients, so it is unclear whose it is. Give each patient a folder, or remove it."
            )
        for scan in subjects.get(info.scan.subject) or next(iter(subjects.values())):
            if described_as(info, described.setdefault(scan, info)) != info:
                raise UnusableReferenceError(
                    f"The reference has two different Info.cfg for {scan.subject}, one in {folder}. "
                    "Remove one."
                )
    return described


def is_marked_as_reference(paths: Collection[str]) -> bool:
    """Whether there is an Info.cfg or a `_gt` file."""
    has_info = any(posixpath.basename(path).lower() == INFO_FILE for path in paths)
    return has_info or any(name.kind == Kind.REFERENCE for name in parse_names(paths, Naming())[0])


def lay_out_reference(
    names: Sequence[Name],
    infos: Mapping[str, Patient],
    is_series: Callable[[Name], bool],
    stated_phase: str | None = None,
) -> Layout:
    """`infos` holds each folder's Info.cfg, named after the folder. `stated_phase` is that of --phase."""
    layout = Layout(described=infos_by_scan(infos, names))
    phased = [name for name in names if name.phase is not None]
    others = [name for name in names if name.phase is None]
    has_gt = any(name.kind == Kind.REFERENCE for name in phased)
    label_maps = first_kind_present(others, [[Kind.REFERENCE]] if has_gt else _STANDINGS)
    counting = set(label_maps)
    images = [name for name in others if name.kind in (Kind.IMAGE, Kind.BARE) and name not in counting]
    has_phases = phased or any(patient.frames for patient in layout.described.values())
    if not has_phases and not (label_maps and is_series(label_maps[0])):
        _name_unlabelled([name for name in images if name.kind == Kind.BARE], label_maps, layout)
        _add_single_phases(layout, label_maps, images)
        return layout
    series = [name for name in label_maps if not has_phases or is_series(name)]
    _add_phases(layout, phased, has_gt, bool(series), stated_phase)
    for scan, rivals in names_by_scan(series).items():
        patient = layout.patients.setdefault(
            scan, described_as(rivals[0].patient, layout.described.get(scan))
        )
        (layout.series[scan],) = _choose(rivals, patient, "", layout)
    layout.image_series = {name.scan: name for name in images if name.scan in layout.patients}
    understood = {
        *series,
        *(name for name in images if name.kind == Kind.IMAGE or name.scan in layout.patients),
    }
    for name in (name for name in others if name not in understood and not name.is_spare):
        seen = "The name of this reference file gives no patient and phase"
        advice = "It is left out. If it is a case, describe the names with --reference-pattern."
        problem = Problem("unrecognised-file", seen, advice)
        layout.findings.append(problem.at(REFERENCE, file=name.path))
    return layout


def _name_unlabelled(bare: Sequence[Name], suffixed: Sequence[Name], layout: Layout) -> set[Name]:
    """Finds the scans that lack labels: bare files, where most labelled cases have a bare file too."""
    labelled = {(name.scan, name.phase) for name in suffixed}
    alone = [name for name in bare if (name.scan, name.phase) not in labelled]
    if 2 * (len(bare) - len(alone)) <= len(labelled):
        return set()
    for name in alone:
        problem = Problem("unlabelled-scan", "The reference has this scan, but no label file for it")
        phase = str(name.phase) if name.phase in PHASES else ""
        layout.findings.append(problem.at(REFERENCE, name.patient, phase, name.path))
    return set(alone)


def _add_single_phases(layout: Layout, label_maps: Sequence[Name], images: Sequence[Name]) -> None:
    for scan, rivals in names_by_scan(label_maps or images).items():
        layout.patients[scan] = patient = described_as(rivals[0].patient, layout.described.get(scan))
        if label_maps:
            layout.label_maps[scan.at(SINGLE)] = _choose(rivals, patient, SINGLE, layout)
    layout.images = {name.scan.at(SINGLE): name for name in reversed(images) if name.scan in layout.patients}


def _add_phases(
    layout: Layout, names: Sequence[Name], has_gt: bool, has_series: bool, stated_phase: str | None
) -> None:
    kinds = (Kind.REFERENCE if has_gt else Kind.SEGMENTATION, Kind.BARE)
    bare, suffixed = ([name for name in names if name.kind == kind] for kind in kinds[::-1])
    unlabelled = _name_unlabelled(bare, suffixed, layout)
    label_maps = names_by_scan(name for name in names if name.kind in kinds and name not in unlabelled)
    images = names_by_scan(name for name in names if name.kind == Kind.IMAGE)
    described = [scan for scan, patient in layout.described.items() if patient.frames]
    lone = (
        {}
        if has_series
        else lone_frames([name for files in label_maps.values() for name in files], described)
    )
    # Without any label map this is a hidden test set, whose images and Info.cfg give the cases.
    for scan in label_maps or ({} if has_series else images | layout.described):
        files = label_maps.get(scan) or images.get(scan, [])
        patient = (
            described_as(files[0].patient, layout.described.get(scan)) if files else layout.described[scan]
        )
        if scan in lone:
            patient = replace(patient, frames={stated_phase or SINGLE: lone[scan]})
        elif not patient.frames:
            patient = replace(patient, frames=_guess_frames(patient, files, layout))
        layout.patients[scan] = patient
        for phase, rivals in _by_phase(label_maps.get(scan, []), patient).items():
            best = first_kind_present(rivals, [[kind] for kind in kinds])
            layout.label_maps[scan.at(phase)] = _choose(best, patient, phase, layout)
            layout.images |= {scan.at(phase): name for name in rivals if name.kind != best[0].kind}
        for phase, rivals in _by_phase(images.get(scan, []), patient).items():
            layout.images[scan.at(phase)] = rivals[0]
        _refuse_contradiction(patient, label_maps.get(scan, []), layout)


def _guess_frames(patient: Patient, names: list[Name], layout: Layout) -> dict[str, int]:
    frames = frames_of(names)
    phases = guess_phases(frames)
    if frames and not phases:
        raise UnusableReferenceError(
            f"The reference has frames {first_few(frames)} of {patient} and does not say which are ED and "
            "ES. Add the patient's Info.cfg, or name the two files _ED and _ES."
        )
    if len(frames) == 1:
        seen = (
            "The reference has only frame {frame} and no Info.cfg. It is scored as {phase}, "
            "with no clinical measure"
        )
        problem = Problem("phase-guessed", seen, frame=frames[0], phase=phases[frames[0]], withheld=[ALL])
        layout.findings.append(problem.at(REFERENCE, patient, phases[frames[0]], names[0].path))
    elif frames:
        layout.phases_by_order.add(patient.scan)
    return {phase: frame for frame, phase in phases.items()}


def _by_phase(names: list[Name], patient: Patient) -> dict[str, list[Name]]:
    grouped = {
        phase: [name for name in names if name.phase in (phase, patient.frames.get(phase))]
        for phase in (*PHASES, SINGLE)
    }
    return {phase: rivals for phase, rivals in grouped.items() if rivals}


def _choose(names: Sequence[Name], patient: Patient, phase: str, layout: Layout) -> list[Name]:
    counting, lower, repeated = Rivals.of(names)
    if repeated:
        which = f"{patient} {phase}" if phase in PHASES else patient
        raise UnusableReferenceError(
            f"The reference has several files for {which}: {first_few(name.path for name in repeated)}. "
            "Keep one, or tell them apart with --reference-pattern."
        )
    problem = Problem(
        "subfolder-skipped", "The reference's {upper} lies above it and counts", upper=counting[0].path
    )
    layout.findings += [problem.at(REFERENCE, patient, phase, name.path) for name in lower]
    return counting


def _refuse_contradiction(patient: Patient, label_maps: list[Name], layout: Layout) -> None:
    """Further labelled frames are fine beside ED and ES, but not in place of them."""
    strays = [name.path for name in label_maps if name.phase not in (*PHASES, *patient.frames.values())]
    if strays and not all(patient.scan.at(phase) in layout.label_maps for phase in PHASES):
        raise UnusableReferenceError(
            f"The reference's {strays[0]} is neither ED nor ES: the Info.cfg of {patient} gives frames "
            f"{patient.frames['ED']} and {patient.frames['ES']}. Correct the file's name or Info.cfg."
        )
