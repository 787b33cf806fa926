"""Opening a reference: label maps, a hidden test set's images and Info.cfg, or an index."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from acdc_score.core.findings import Note, Refusal, RefusedReferenceError, unusable_if_refused
from acdc_score.core.keys import PHASES, REFERENCE, SINGLE
from acdc_score.core.patients import Patient, with_views
from acdc_score.datasets.acdc import ACDC
from acdc_score.datasets.presets import PRESET_ADVICE, preset_named_like
from acdc_score.errors import UnusableReferenceError, UsageError
from acdc_score.formats.assembly import Stored
from acdc_score.formats.readers import INFO_FILE, choose_array, volume_extension
from acdc_score.formats.series import is_series
from acdc_score.formats.sources import FilePart, Source, file_entry, list_source
from acdc_score.formats.tables.info import read_info
from acdc_score.formats.tables.sheets import is_table
from acdc_score.options.parsing import Options, parse_options
from acdc_score.options.steps import ReadingOptions
from acdc_score.pairing.arguments import PathLike, existing
from acdc_score.pairing.frames import stored_as
from acdc_score.pairing.index import is_index, read_index
from acdc_score.pairing.listings.listers import list_cases
from acdc_score.pairing.listings.listing import Listing
from acdc_score.pairing.names import Kind, Name, Naming, parse_name, parse_names, stem_of
from acdc_score.pairing.reference_layout import Layout, is_marked_as_reference, lay_out_reference
from acdc_score.pairing.roster import ExpectedScan, Roster
from acdc_score.pairing.unread import subjects_without_labels, why_none_is_read
from acdc_score.structs import replace

_ARRAYS = ("label", "gt", "truth", "seg", "mask")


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
        names = names or parse_names(source.paths, replace(naming, pattern=None))[0]
        only = names[0] if names else parse_name(source.paths[0])
        names, unmatched = [replace(only, kind=Kind.REFERENCE, slice=None, structure="")], []
    volumes = (entries[name.path] for name in names if not entries[name.path].format)
    array = (options.cases.reference_array or "").lower() or choose_array(volumes, _ARRAYS)
    has_phases = any(name.phase is not None for name in names)

    def has_frames(name: Name) -> bool:
        # Beside files whose names have phases, one that cannot be read is just another stray file.
        with suppress(Refusal) if has_phases else unusable_if_refused(name.path):
            return name.is_whole and is_series(
                stored_as([name], entries, array), options.reading.reference_labels
            )
        return False

    layout = lay_out_reference(names, infos, has_frames, options.cases.phase)
    unlabelled = () if naming.pattern else subjects_without_labels(source.paths, names, naming.preset)
    layout.findings += [problem.at(REFERENCE) for problem in unlabelled]
    return layout, unmatched, array


def read_groups(path: Path) -> dict[str, str]:
    """Each patient's diagnosis, by name. It is blank where no Info.cfg gives one."""
    source = list_source(path)
    layout = _lay_out(source, Naming(folder_name=source.folder_name), parse_options("score"))[0]
    is_single = any(key.frame == SINGLE for key in (*layout.label_maps, *layout.images))
    patients = layout.described | ({} if is_single else layout.patients)
    return {str(patient): patient.group for patient in patients.values()}


def open_reference(path: PathLike, options: Options, needs_labels: bool = False) -> Roster:
    """The cases of a folder, an archive, a file, an index or a table. It reads no voxel."""
    path = existing(path)
    if is_table(path):
        from acdc_score.pairing.tables import roster_of_table  # which a plain run does without

        roster, holds = roster_of_table(path, options), "is a table"
    elif is_index(path):
        roster, holds = _roster_of_index(path, options), "is an index"
    else:
        roster, holds = _roster_of_files(path, options), "holds only images or Info.cfg"
    if needs_labels and not roster.has_labels:
        raise UnusableReferenceError(
            f"The reference {path} {holds}, with no label map to score against. "
            "Use `acdc-score check` to test a submission without labels."
        )
    return roster


def _roster_of_index(path: Path, options: Options) -> Roster:
    headers, views = read_index(path)
    patients = with_views(headers, (*views, *options.reading.dataset.names.views), options.cases.view)
    return Roster(list(map(ExpectedScan, with_first_frames(patients), headers.values())))


def with_first_frames(patients: Collection[Patient]) -> list[Patient]:
    """Where nothing says so, frames count from 1 as in ACDC, unless some patient has a frame 0."""
    usual = 0 if any(0 in patient.frames.values() for patient in patients) else 1
    return [replace(each, first_frame=usual) if each.first_frame is None else each for each in patients]


def _roster_of_files(path: Path, options: Options) -> Roster:
    pattern, preset = options.cases.reference_pattern, options.reading.dataset.names
    listing = list_cases(list_source(path), options)
    source, notes = listing.source, list(listing.notes)
    if preset.reference_pattern and not pattern:
        paths = (f"{source.folder_name}/{file}" for file in source.paths)
        if any(re.search(preset.reference_pattern, file, re.IGNORECASE) for file in paths):
            preset = replace(preset, patterns=(preset.reference_pattern,))
        else:
            notes.append(Note(preset.without_reference))
    naming = Naming(pattern, preset, source.folder_name, listing.names, stated_view=options.cases.view)
    layout, unmatched, array = _lay_out(source, naming, options)
    if unmatched:
        template = "--reference-pattern leaves out {n:count volume}: {paths:few 2}."
        notes.append(Note(template, n=len(unmatched), paths=unmatched))
    patients = [
        patient if scan in layout.described else replace(patient, first_frame=preset.first_frame)
        for scan, patient in layout.patients.items()
    ]
    expected = list(_expected_scans(with_first_frames(patients), layout, listing, array))
    if not expected:
        raise _without_cases(path, listing, has_pattern=bool(pattern))
    has_labels = bool(layout.label_maps or layout.series)
    return Roster(expected, has_labels, findings=layout.findings, notes=notes, listing=listing, path=path)


def _expected_scans(
    patients: Iterable[Patient], layout: Layout, listing: Listing, array: str | None
) -> Iterator[ExpectedScan]:
    entries, has_labels = listing.source.by_path(), bool(layout.label_maps or layout.series)
    # Frameworks keep the image in the same file as its labels.
    first = [entries[names[0].path] for names in list(layout.label_maps.values())[:1]]
    image_array = choose_array((entry for entry in first if not entry.format), ("image", "img")) or ""

    def file_of(name: Name | None, array: str | None = None) -> Stored | None:
        return stored_as([name], entries, array) if name else None

    for patient in patients:
        scan, series = patient.scan, file_of(layout.series.get(patient.scan), array)
        cases: dict[str, Stored | None] = {}
        images: dict[str, Stored] = {}
        for phase in (*PHASES, SINGLE):
            image = file_of(layout.images.get(scan.at(phase)))
            if names := layout.label_maps.get(scan.at(phase)):
                cases[phase] = stored = stored_as(names, entries, array)
                is_within = image_array.startswith(("image", "img"))
                image = listing.images.get(stored.path, image) or _nnunet_image(stored)
                image = replace(stored, array=image_array) if is_within else image
            elif series and phase in PHASES:
                cases[phase] = series
            elif not has_labels and (image or phase in patient.frames):
                cases[phase] = image
            images |= {phase: image} if image else {}
        if cases:
            image_series = file_of(layout.image_series.get(scan))
            yield ExpectedScan(patient, cases, series, images, image_series, scan in layout.phases_by_order)


def _nnunet_image(labels: Stored) -> Stored | None:
    """nnU-Net keeps the image of labelsTr/CASE.nii.gz as imagesTr/CASE_0000.nii.gz."""
    folder, file = os.path.split(os.path.abspath(labels.entry.on_disk))  # noqa: PTH100 - links stay as they are
    if not (split := re.fullmatch("(.*)labels(T[rs])", folder)):
        return None
    image = Path(f"{split[1]}images{split[2]}", f"{stem_of(file)}_0000{volume_extension(file)}")
    return Stored((FilePart(file_entry(image)),)) if image.is_file() else None


def _without_cases(path: Path, listing: Listing, has_pattern: bool) -> UnusableReferenceError:
    if unread := why_none_is_read(listing.source.paths, listing.n_images):
        return UnusableReferenceError(f"The reference {path} cannot be used. {unread}")
    seen = next(filter(volume_extension, listing.source.paths))
    usual = "like patient101_frame01_gt.nii.gz or patient101_ED.nii.gz"
    return UnusableReferenceError(
        f"The reference {path} holds no case: saw {seen}, expected names "
        f"{'to match --reference-pattern' if has_pattern else usual}. The reference is the last path, "
        "or follows -r."
    )


def require_marked_as_reference(path: Path) -> None:
    """Raises `UsageError` for a last path that may be just another run."""
    if not is_marked_as_reference(list_source(path).paths):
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
        is_named = isinstance(error, RefusedReferenceError) and "dataset" in error.problem.facts
        is_unsaid = options.dataset == ACDC and not (options.labels or is_named)
        if path and is_unsaid and (name := preset_named_like(list_source(Path(path)).paths)):
            raise UnusableReferenceError(f"{error} {PRESET_ADVICE.format(dataset=name)}") from None
        raise
