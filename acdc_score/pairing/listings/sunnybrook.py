"""Sunnybrook as it is distributed: cines, a contour file per image, and a table that links their folders."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from acdc_score.core.findings import Note, Refusal, unusable_if_refused
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import ED, ES
from acdc_score.core.patients import Patient
from acdc_score.errors import UnusableReferenceError
from acdc_score.formats.assembly import CONTOUR_TEXT, Stored
from acdc_score.formats.bounded import refusing_damage
from acdc_score.formats.contour_text import WALLS, read_points
from acdc_score.formats.dicom.images import Image, Stack, possible_stacks, stack_of
from acdc_score.formats.dicom_kinds import IMAGE, Sniffed
from acdc_score.formats.sources import Entry, Source
from acdc_score.formats.tables.sheets import MOST_BYTES, WORKBOOKS, table_text
from acdc_score.formats.tables.word_lists import word_lines
from acdc_score.geometry.polygons import area
from acdc_score.pairing.listings.dicom_images import read_headers
from acdc_score.pairing.listings.listing import Contoured, Listing, with_entries
from acdc_score.pairing.names import Kind, Name
from acdc_score.structs import replace

_CONTOUR = re.compile(r"-(?P<number>[0-9]{1,6})-(?P<wall>[io])contour(-[a-z]+)?\.txt\Z", re.IGNORECASE)
_PATIENT = re.compile(r"SCD[0-9]{7}|SC-[A-Z]+(-[A-Z]+)?-[0-9]+", re.IGNORECASE)


class _Contour(NamedTuple):
    entry: Entry
    number: int  # of its image
    wall: str


def _key(spelling: str) -> str:
    """Its folders have `SC-HF-I-01` where its table has `SC-HF-I-1`."""
    return re.sub("-0+(?=[0-9])", "-", spelling.upper())


def _patient_in(path: str, source: Source) -> str | None:
    matches = list(_PATIENT.finditer(f"{source.folder_name}/{path}"))
    return matches[-1][0] if matches else None


def _contours(source: Source) -> dict[str, list[_Contour]]:
    """By the patient's name in their path."""
    contours: dict[str, list[_Contour]] = {}
    for entry in source.entries:
        if match := _CONTOUR.search(entry.path):
            patient = _patient_in(entry.path, source) or entry.path.partition("/")[0]
            contours.setdefault(patient, []).append(
                _Contour(entry, int(match["number"]), WALLS[match["wall"].lower()])
            )
    return contours


def _links(source: Source) -> Iterator[tuple[str, str]]:
    """Each row of any table that has both of a patient's names, the contours' first."""
    for entry in (entry for entry in source.entries if entry.path.lower().endswith((".csv", *WORKBOOKS))):
        with unusable_if_refused(entry.path), refusing_damage(), entry.open() as stream:
            lines = word_lines(table_text(stream.read(MOST_BYTES + 1), entry.path))
        for line in lines:
            if len(names := sorted(map(_key, filter(_PATIENT.fullmatch, line.words)))) == 2:
                yield names[0], names[1]


def list_reference(source: Source, dicom: Sequence[Sniffed], jobs: int | None) -> Listing:
    links, contours = dict(_links(source)), _contours(source)
    wanted = {name for patient in contours for name in (_key(patient), links.get(_key(patient)))}
    files = [file.entry for file in dicom if file.entry.format == IMAGE]
    files = [entry for entry in files if _key(_patient_in(entry.path, source) or "") in {*wanted, ""}]
    headers = read_headers(files, jobs)
    images = group_by(headers, lambda image: _key(_patient_in(image.entry.path, source) or image.patient_id))
    cines, shown = {}, dict[str, Stored]()
    for patient, drawn in contours.items():
        linked = links.get(_key(patient), _key(patient))
        if not (cine := images.get(linked) or images.get(_key(patient))):
            raise UnusableReferenceError(
                f"The reference has contours of {patient}, but no images. Put its DICOM folder into the "
                "reference, with the table that links the two names, such as SCD0000101 and SC-HF-I-1."
            )
        with unusable_if_refused(drawn[0].entry.path):
            stack = _contoured_stack(cine, {contour.number for contour in drawn})
            places = _places(stack, drawn)
        cines[_key(patient)] = cines[linked] = Contoured(
            linked if linked in images else patient, stack.grid, places
        )
        phase_of = {number: phase for number, (phase, _) in places.items()}
        for phase in set(phase_of.values()):
            uids = {image.uid for image in cine if phase_of.get(image.number or -1) == phase}
            paths = [contour.entry.path for contour in drawn if phase_of.get(contour.number) == phase]
            shown |= dict.fromkeys(paths, Stored(stack.shown(uids)))
    sniffed = {file.entry.path for file in dicom}
    without_images = with_entries(source, [entry for entry in source.entries if entry.path not in sniffed])
    return replace(_listed(without_images, cines, Kind.REFERENCE), images=shown, cines=cines)


def _contoured_stack(images: Sequence[Image], numbers: Collection[int]) -> Stack:
    """The short-axis cine: a series of several slices that has an image of each number."""
    groups = [group for group in possible_stacks(images) if set(numbers) <= {image.number for image in group}]
    groups = [group for group in groups if len({image.number for image in group}) == len(group)]
    named = [group for group in groups if "sax" in group[0].entry.path.lower()]
    if len(groups := named or groups) != 1:
        seen = "{n:count image stack} of its patient would have an image for each contour"
        advice = "Keep just the short-axis cine that was contoured, with all its images."
        raise Refusal("unreadable-file", seen, advice, n=len(groups))
    return stack_of(groups[0])


def _places(stack: Stack, contours: Iterable[_Contour]) -> dict[int, tuple[str, int]]:
    """ED is the contoured frame with the largest LV. A slice may be contoured a little off the others."""
    where = {
        image.number: (level, frame)
        for level, moments in enumerate(stack.slices)
        for frame, image in enumerate(moments)
    }
    n_frames, areas, drawn = max(map(len, stack.slices)), dict[int, float](), dict[int, set[int]]()
    for contour in (contour for contour in contours if contour.wall == WALLS["i"]):
        level, frame = where[contour.number]
        areas[frame] = areas.get(frame, 0) + area(read_points(contour.entry))
        drawn.setdefault(level, set()).add(frame)

    def apart(one: int, other: int) -> int:
        return min((one - other) % n_frames, (other - one) % n_frames)

    if not areas:
        raise Refusal(
            "unreadable-file", "Its patient has no contour of the endocardium", "Add the icontour files."
        )
    frames, reach = {ED: max(areas, key=areas.__getitem__)}, max(1, n_frames // 10)
    if others := [frame for frame in areas if apart(frame, frames[ED]) > reach]:
        n_slices = {frame: sum(frame in moments for moments in drawn.values()) for frame in others}
        frames[ES] = min(
            others, key=lambda frame: (2 * n_slices[frame] <= max(n_slices.values()), areas[frame])
        )
    places = {}
    for phase, usual in frames.items():
        for level, moments in enumerate(stack.slices):
            near = sorted(
                (apart(frame, usual), frame) for frame in drawn.get(level, ()) if apart(frame, usual) <= reach
            )
            if (frame := near[0][1] if near else usual) < len(moments) and (
                number := moments[frame].number
            ) is not None:
                places[number] = phase, level
    return places


def list_run(source: Source, cines: Mapping[str, Contoured]) -> Listing:
    return _listed(source, cines, Kind.PREDICTION)


def _listed(source: Source, cines: Mapping[str, Contoured], kind: Kind) -> Listing:
    names, entries, n_others = {}, {}, 0
    for patient, contours in _contours(source).items():
        cine = cines.get(_key(patient))
        for entry, number, wall in contours:
            if cine and number in cine.places:
                (phase, level), aliases = cine.places[number], (patient, _key(patient))
                names[entry.path] = Name(
                    entry.path, Patient(cine.spelling, aliases=aliases), phase, kind, level, wall
                )
                entries[entry.path] = replace(entry, format=CONTOUR_TEXT, series=cine.grid)
            else:
                n_others += 1
    whose = "the reference" if kind == Kind.REFERENCE else "a run"
    template = "{n:count contour} of {whose}: not on an ED or ES image of the reference, so not used."
    listed = with_entries(source, [entries.get(entry.path, entry) for entry in source.entries])
    return Listing(listed, names, notes=(Note(template, n=n_others, whose=whose),) if n_others else ())
