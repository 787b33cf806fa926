"""Opening a reference: label maps, a hidden test set's images and Info.cfg, or an index."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from acdc_score.core.findings import Finding, Refusal, unusable_if_refused
from acdc_score.core.keys import PHASES, SINGLE, VIEWS, Case, Patient, case_order, patient_key
from acdc_score.core.measures import Values
from acdc_score.core.text import count_of, first_few
from acdc_score.core.volumes import Header
from acdc_score.datasets.acdc import ACDC
from acdc_score.datasets.dataset import Names
from acdc_score.datasets.presets import preset_advice
from acdc_score.errors import UnusableReferenceError, UsageError
from acdc_score.formats.assembly import Stored, is_series
from acdc_score.formats.readers import INFO_FILE, choose_array, volume_extension
from acdc_score.formats.sources import Source, list_source
from acdc_score.formats.tables.info import read_info
from acdc_score.options.parsing import Options, parse_options
from acdc_score.options.steps import ReadingOptions
from acdc_score.pairing.arguments import PathLike
from acdc_score.pairing.listing import Listing, list_cases
from acdc_score.pairing.names import Kind, Name, Naming, parse_name, parse_names, stored_as
from acdc_score.pairing.reference_layout import Layout, is_marked_as_truth, lay_out_reference
from acdc_score.pairing.unread import why_none_is_read
from acdc_score.store.index import is_index, read_index

_ARRAYS = ("label", "gt", "truth", "seg", "mask")


@dataclass(frozen=True)
class Reference:
    patients: dict[str, Patient]
    cases: dict[Case, Stored | Header | None]  # in order, each with what gives its grid
    has_labels: bool = False  # if so, each case is `Stored`
    images: dict[Case, Stored] = field(default_factory=dict)
    series: dict[str, Stored] = field(default_factory=dict)  # by patient: labels in 4D
    image_series: dict[str, Stored] = field(default_factory=dict)
    phases_by_order: frozenset[str] = frozenset()  # patients whose lower frame was taken for ED
    views: tuple[str, ...] = VIEWS  # that a patient's name may end with
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    listing: Listing = field(default_factory=lambda: Listing(Source()))
    path: Path | None = None
    values: Values | None = None  # if it is a table of volumes

    @cached_property
    def keys_by_alias(self) -> dict[str, list[str]]:
        keys: dict[str, list[str]] = {}
        for key, patient in self.patients.items():
            for alias in set(map(patient_key, patient.aliases)):
                keys.setdefault(alias, []).append(key)
        return keys

    @property
    def source(self) -> Source:
        return self.listing.source

    @cached_property
    def phases(self) -> tuple[str, ...]:
        return (SINGLE,) if any(case.phase == SINGLE for case in self.cases) else PHASES

    @property
    def label_maps(self) -> list[Stored]:
        return [stored for stored in self.cases.values() if self.has_labels and isinstance(stored, Stored)]

    @cached_property
    def _counts_from(self) -> int:
        return 0 if any(0 in patient.frames.values() for patient in self.patients.values()) else 1

    def first_frame_of(self, key: str) -> int:
        """ACDC counts frames from 1. A reference that has a frame 0 does not."""
        known = self.patients[key].first_frame
        return self._counts_from if known is None else known

    def in_series(self, stored: Stored, case: Case, phases: Collection[str]) -> Stored | None:
        """The case's frame of any series of its patient. None if nothing says which that is."""
        numbers, first = self.patients[case.patient].frames, self.first_frame_of(case.patient)
        if case.phase not in numbers:
            return None
        needed = tuple(numbers[phase] - first for phase in phases if phase in numbers)
        return stored._replace(frame=numbers[case.phase] - first, frames=needed)


def read_infos(source: Source) -> dict[str, Patient]:
    """Each Info.cfg by its folder, after which its patient is named."""
    infos = {}
    for entry in source.entries:
        folder, name = posixpath.split(entry.path)
        if name.lower() == INFO_FILE:
            infos[folder] = read_info(entry, posixpath.basename(folder) or source.folder_name)
    return infos


def _lay_out(source: Source, naming: Naming, options: Options) -> tuple[Layout, list[str], str | None]:
    """Also the paths that the pattern does not match, and the name of the labels' array."""
    for file, problem in source.problems:
        raise UnusableReferenceError(f"The reference's {file} cannot be used. {problem.what_was_seen}.")
    infos, entries = read_infos(source), source.by_path()
    names, unmatched = parse_names(source.paths, naming)
    if source.is_one_file and source.paths and (names or volume_extension(source.paths[0])):
        (only,) = names or [parse_name(source.paths[0])]
        names, unmatched = [only._replace(kind=Kind.TRUTH, slice=None, structure="")], []
    volumes = (entries[name.path] for name in names if not entries[name.path].format)
    array = (options.cases.reference_array or "").lower() or choose_array(volumes, _ARRAYS)
    has_phases = any(name.phase is not None for name in names)

    def has_frames(name: Name) -> bool:
        # Beside files whose names have phases, one that cannot be read is just another stray file.
        with suppress(Refusal) if has_phases else unusable_if_refused(name.path):
            return name.is_whole and is_series(entries[name.path], array, options.reading.reference_labels)
        return False

    return lay_out_reference(names, infos, has_frames), unmatched, array


def read_groups(path: Path) -> dict[str, str]:
    """Each patient's diagnosis, by name. It is blank where no Info.cfg gives one."""
    source = list_source(path)
    layout = _lay_out(source, Naming(folder_name=source.folder_name), parse_options("score"))[0]
    is_single = any(case.phase == SINGLE for case in (*layout.label_maps, *layout.images))
    patients = layout.described | ({} if is_single else layout.patients)
    return {patient.name: patient.group for patient in patients.values()}


def open_reference(path: Path, options: Options) -> Reference:
    pattern, preset = options.cases.reference_pattern, options.reading.dataset.names
    if is_index(path):
        patients, headers, views = read_index(path)
        ordered = sorted(headers, key=case_order)
        return Reference(patients, {case: headers[case] for case in ordered}, views=(*views, *preset.views))
    listing = list_cases(list_source(path), options)
    source, notes = listing.source, list(listing.notes)
    if preset.truth_pattern and not pattern:
        paths = (f"{source.folder_name}/{file}" for file in source.paths)
        if any(re.search(preset.truth_pattern, file, re.IGNORECASE) for file in paths):
            preset = preset._replace(patterns=(preset.truth_pattern,))
        else:
            notes.append(preset.without_truth)
    layout, unmatched, array = _lay_out(
        source, Naming(pattern, preset, source.folder_name, listing.names), options
    )
    entries = source.by_path()
    series = {key: stored_as([name], entries, array) for key, name in layout.series.items()}
    images = {case: stored_as([name], entries, None) for case, name in layout.images.items()}
    cases: dict[Case, Stored | None] = {
        Case(key, phase): stored for key, stored in series.items() for phase in PHASES
    }
    cases |= {case: stored_as(names, entries, array) for case, names in layout.label_maps.items()}
    has_labels = bool(cases)
    images |= {
        case: listing.images[stored.path]
        for case, stored in cases.items()
        if stored and stored.path in listing.images
    }
    if not has_labels:
        cases = {
            Case(key, phase): None for key, patient in layout.patients.items() for phase in patient.frames
        }
        cases |= images
    if not cases:
        if unread := why_none_is_read(source.paths, listing.n_images):
            raise UnusableReferenceError(
                f"The reference {path} cannot be used. {unread.what_was_seen}. {unread.what_to_do}"
            )
        seen = next(filter(volume_extension, source.paths))
        expected = (
            "to match --reference-pattern"
            if pattern
            else "like patient101_frame01_gt.nii.gz or patient101_ED.nii.gz"
        )
        raise UnusableReferenceError(
            f"The reference {path} holds no case: saw {seen}, expected names {expected}. "
            "The reference is the last path, or follows -r."
        )
    names = [*layout.series.values(), *(names[0] for names in layout.label_maps.values())]
    left_out = (
        f"--reference-pattern leaves out {count_of(len(unmatched), 'volume')}: {first_few(unmatched, 2)}."
    )
    return Reference(
        patients={
            key: _counted_from(patient, key in layout.described, preset)
            for key, patient in layout.patients.items()
        },
        cases={case: cases[case] for case in sorted(cases, key=case_order)},
        has_labels=has_labels,
        images=images | _images_in_arrays(cases) if has_labels else images,
        series=series,
        image_series={key: stored_as([name], entries, None) for key, name in layout.image_series.items()},
        phases_by_order=frozenset(layout.phases_by_order),
        views=tuple(dict.fromkeys([*(name.view for name in names if name.view), *preset.views])),
        findings=layout.findings,
        notes=[*notes, left_out] if unmatched else notes,
        listing=listing,
        path=path,
    )


def _counted_from(patient: Patient, has_info: bool, preset: Names) -> Patient:
    return patient if has_info else replace(patient, first_frame=preset.first_frame)


def _images_in_arrays(cases: Mapping[Case, Stored | None]) -> dict[Case, Stored]:
    """Frameworks keep the image in the same file as its labels."""
    first = next(iter(cases.values()))
    array = first and not first.entry.format and choose_array([first.entry], ("image", "img"))
    if not (array and array.startswith(("image", "img"))):
        return {}
    return {case: stored._replace(array=array) for case, stored in cases.items() if stored}


def require_labels(reference: Reference, path: Path) -> None:
    if not reference.has_labels:
        held = (
            "is an index"
            if is_index(path)
            else "is a table"
            if reference.values
            else "holds only images or Info.cfg"
        )
        raise UnusableReferenceError(
            f"The reference {path} {held}, with no label map to score against. "
            "Use `acdc-score check` to test a submission without labels."
        )


def require_marked_as_truth(path: Path) -> None:
    if not is_marked_as_truth(list_source(path).paths):
        raise UsageError(
            f"The last path, {path}, has neither _gt files nor an Info.cfg, so it may be just another run. "
            "Name the reference with -r REFERENCE."
        )


@contextmanager
def suggesting_a_dataset(path: PathLike | None, options: ReadingOptions) -> Iterator[None]:
    """Adds the --dataset to pass to the message, if the reference cannot be used and looks like one."""
    try:
        yield
    except UnusableReferenceError as error:
        is_unsaid = (
            path is not None
            and options.dataset == ACDC
            and options.labels is None
            and "--dataset" not in str(error)
        )
        if path and is_unsaid and (advice := preset_advice(list_source(Path(path)).paths)):
            raise UnusableReferenceError(f"{error} {advice}") from None
        raise
