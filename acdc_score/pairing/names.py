"""What a file's name says: `<patient>_<phase>_<suffix>`, or what a pattern finds in it. Paths use `/`."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import Enum, auto
from functools import lru_cache
from types import MappingProxyType

from acdc_score.core.keys import Scan
from acdc_score.core.patients import Patient, subject_key, views_of, with_views
from acdc_score.datasets.dataset import Names
from acdc_score.formats.readers import INFO_FILE, is_first_choice, volume_extension
from acdc_score.structs import Struct, replace

NNUNET_FOLD = re.compile(r"(?:^|/)fold_([0-9]+)/validation/")


class Kind(Enum):
    """What a name's suffix says that the file holds."""

    PREDICTION = auto()
    SEGMENTATION = auto()
    BARE = auto()
    REFERENCE = auto()
    IMAGE = auto()


class Name(Struct, frozen=True):
    """What the path of one file says."""

    path: str
    patient: Patient
    phase: str | int | None  # ED, ES or a frame's number
    kind: Kind
    slice: int | None = None
    structure: str = ""

    @property
    def scan(self) -> Scan:
        return self.patient.scan

    @property
    def spelling(self) -> str:
        return str(self.patient)

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    @property
    def is_whole(self) -> bool:
        """Whether the file holds all slices and all structures."""
        return self.slice is None and not self.structure

    @property
    def is_spare(self) -> bool:
        """Whether it is one of CAMUS's sequences, which lie beside its ED and ES and need not be used."""
        return re.search(r"[24]CH_(half_)?sequence", self.path, re.IGNORECASE) is not None


class Naming(Struct, frozen=True):
    """How the names of one run, or of the reference, are read."""

    pattern: str | None = None
    preset: Names = Names()
    folder_name: str = ""  # of the folder that the paths start in
    known: Mapping[str, Name] = MappingProxyType({})  # by path, where more than the name tells
    views: tuple[str, ...] = ()  # that a name may end with, beside the preset's
    stated_view: str | None = None  # by --view


_KINDS = {
    "": Kind.BARE,
    "pred": Kind.PREDICTION,
    "gt": Kind.REFERENCE,
    **dict.fromkeys(("seg", "mask", "label"), Kind.SEGMENTATION),
    **dict.fromkeys(("img", "0000", "4d"), Kind.IMAGE),
}
_KINDS_WITHOUT_PHASE = _KINDS | {
    **dict.fromkeys(("manual", "gd"), Kind.REFERENCE),
    "prediction": Kind.PREDICTION,
    **dict.fromkeys(("segmentation", "labels"), Kind.SEGMENTATION),
    **dict.fromkeys(("cine", "image"), Kind.IMAGE),
}
_FLAGS = re.IGNORECASE | re.ASCII
_SUFFIX = rf"[_\- ](?P<suffix>{'|'.join(filter(None, _KINDS))})"
_PHASE_IN_NAME = r"[_\- ](?P<phase>e[ds]|frame[_\- ]?\d{1,6})"
_CASE_NAME = re.compile(rf"(?P<patient>.*\S) *{_PHASE_IN_NAME}(?:{_SUFFIX})?", _FLAGS)
_PHASE_FIRST = re.compile(rf"(?P<phase>e[ds])[_\- ](?P<patient>.*?\S)(?:{_SUFFIX})?", _FLAGS)
_WITHOUT_PHASE = re.compile(
    r"(?P<patient>.*?\S)(?:(?<=[24]CH)_(?:half_)?sequence)?"  # as CAMUS calls its clips
    rf"(?:(?:[_\- ](?:4d|cine))?[_\- ](?P<suffix>{'|'.join(filter(None, _KINDS_WITHOUT_PHASE))}))?",
    _FLAGS,
)
_ENDING = re.compile(rf"{_SUFFIX}\Z", _FLAGS)
_SLICE = re.compile(
    rf"[_\- ]slice[_\- ]?(?P<number>\d{{1,6}})(?=(?:{_PHASE_IN_NAME})?(?:{_SUFFIX})?\Z)", _FLAGS
)
_PHASE = re.compile(r"(e[ds])|(?:frame[_\- ]?)?(\d{1,6})", _FLAGS)


def parse_names(paths: Collection[str], naming: Naming) -> tuple[list[Name], list[str]]:
    """The names of the volumes that count, and the paths of those that the pattern does not match."""
    names, unmatched = _of_first_choice(paths, naming)
    views = (*views_of(name.patient for name in names), *naming.views, *naming.preset.views)
    patients = with_views((name.patient for name in names), views, naming.stated_view)
    pairs = zip(names, patients, strict=True)
    return [name if name.patient is new else replace(name, patient=new) for name, new in pairs], unmatched


def _of_first_choice(paths: Collection[str], naming: Naming) -> tuple[list[Name], list[str]]:
    """Files of the other formats count only where those of the first choice are all images."""
    beside_info = {posixpath.dirname(path) for path in paths if posixpath.basename(path).lower() == INFO_FILE}
    unknown = (path for path in paths if path not in naming.known)
    volumes = [path for path in unknown if volume_extension(path)]
    first_choice = list(filter(is_first_choice, volumes))
    known = [naming.known[path] for path in paths if path in naming.known]
    names, unmatched = _parse(first_choice, naming, beside_info, known)
    if len(first_choice) == len(volumes):
        return names, unmatched
    others, other_unmatched = _parse(
        [path for path in volumes if not is_first_choice(path)], naming, beside_info
    )
    # Slicer saves a segmentation beside the image that it was drawn on, under the same name.
    drawn_on = {name.scan for name in others if volume_extension(name.path) == ".seg.nrrd"}
    for at, name in enumerate(names):
        if name.phase is None and name.kind == Kind.BARE and name.scan in drawn_on:
            names[at] = replace(name, kind=Kind.IMAGE)
    if any(name.kind != Kind.IMAGE for name in names):
        return names, unmatched
    return others + names, other_unmatched + unmatched


def _parse(
    paths: Sequence[str], naming: Naming, beside_info: Collection[str], known: Sequence[Name] = ()
) -> tuple[list[Name], list[str]]:
    unmatched = []
    if naming.pattern:
        by_path = {path: by_pattern(path, naming.pattern, naming.folder_name) for path in paths}
        names = [name for name in by_path.values() if name]
        unmatched = [
            path for path in paths if not by_path[path] and _kind_by_ending(stem_of(path)) != Kind.IMAGE
        ]
    else:
        names = _by_preset(paths, naming) or _by_usual_rules(paths)

    def is_image(name: Name) -> bool:
        is_frame = name.kind == Kind.BARE and isinstance(name.phase, int) and name.folder in beside_info
        return is_frame or bool(
            naming.preset.images and re.search(naming.preset.images, name.path, re.IGNORECASE)
        )

    names = [replace(name, kind=Kind.IMAGE) if is_image(name) else name for name in names]
    names += known
    if naming.preset.is_reader:
        standings = (Kind.PREDICTION, Kind.SEGMENTATION), (Kind.REFERENCE,), (Kind.BARE,)
        chosen = set(first_kind_present(names, standings))
        names = [replace(name, kind=Kind.REFERENCE if name in chosen else Kind.IMAGE) for name in names]
    return names, unmatched


def stem_of(path: str) -> str:
    """The file's name without its folder and its extension."""
    return posixpath.basename(path[: len(path) - len(volume_extension(path))])


def stem_and_slice(path: str) -> tuple[str, int | None]:
    stem = stem_of(path)
    match = _SLICE.search(stem)
    return (stem[: match.start()] + stem[match.end() :], int(match["number"])) if match else (stem, None)


def _by_usual_rules(paths: Sequence[str]) -> list[Name]:
    names = [parse_name(path) for path in paths]
    phase_first = (_matched(name.path, _PHASE_FIRST) for name in names if name.kind != Kind.IMAGE)
    if all(phase_first) and all(name.phase is None for name in names):
        return [_matched(name.path, _PHASE_FIRST) or name for name in names]
    return _with_channels_told_apart(names)


def parse_name(path: str) -> Name:
    """By the usual rules. A view stays part of the subject: only `parse_names` knows the views."""
    name = _matched(path, _CASE_NAME) or _matched(path, _WITHOUT_PHASE)
    return name or Name(path, Patient(path), None, Kind.BARE)


@lru_cache(maxsize=4096)  # runs mostly name their files alike
def _matched(path: str, form: re.Pattern[str]) -> Name | None:
    stem, slice_number = stem_and_slice(path)
    if (match := form.fullmatch(stem)) is None:
        return None
    phase = _parse_phase(match.groupdict().get("phase") or "")
    kind = _KINDS_WITHOUT_PHASE[(match["suffix"] or "").lower()]
    return Name(path, _patient(match["patient"].strip()), phase, kind, slice_number)


def _with_channels_told_apart(names: Sequence[Name]) -> list[Name]:
    """nnU-Net ends an image's name with its channel, `_0000`. But `case_0000` may be the first case."""
    numbered = {
        name.path: match
        for name in names
        if name.phase is None and (match := re.fullmatch(r"(.+)_(\d{4})", stem_of(name.path)))
    }
    subjects = {name.scan.subject for name in names if name.phase is None and name.kind != Kind.IMAGE}
    n_siblings = Counter((posixpath.dirname(path), match[1]) for path, match in numbered.items())

    def told_apart(name: Name, base: str, number: str) -> Name:
        is_channel = subject_key(base) in subjects or posixpath.basename(name.folder).lower().startswith(
            "images"
        )
        if is_channel or (number == "0000" and n_siblings[name.folder, base] == 1):
            return replace(name, patient=Patient(base), kind=Kind.IMAGE)
        return replace(name, patient=Patient(f"{base}_{number}"), kind=Kind.BARE)

    return [
        told_apart(name, *numbered[name.path].groups()) if name.path in numbered else name for name in names
    ]


def _by_preset(paths: Sequence[str], naming: Naming) -> list[Name]:
    for pattern in naming.preset.patterns:
        matches = (by_pattern(path, pattern, naming.folder_name, numbers_patients=False) for path in paths)
        if names := [name for name in matches if name]:
            return names
    return []


_patient = lru_cache(maxsize=64)(Patient)  # the files of one patient share it, which counts in a biobank


@lru_cache(maxsize=4096)
def by_pattern(path: str, pattern: str, folder_name: str, numbers_patients: bool = True) -> Name | None:
    """By a regular expression's groups. With `numbers_patients`, a bare number stands for patientNNN."""
    stem, slice_number = stem_and_slice(path)
    texts = stem, stem_of(path), posixpath.basename(path), path, f"{folder_name}/{path}"
    matches = [match.groupdict("") for match in map(re.compile(pattern, re.I).search, texts) if match]
    for groups in sorted(matches, key=lambda groups: not groups.get("phase")):
        subject, view, typed_slice = groups["patient"], groups.get("view", ""), groups.get("slice", "")
        phase = _parse_phase(groups.get("phase", ""))
        if (
            not subject
            or (groups.get("phase") and phase is None)
            or not re.fullmatch("[0-9]{0,6}", typed_slice)
        ):
            continue
        # An ending that the pattern takes for one of its groups, as in `ED_0000`, is no suffix.
        kind = Kind.BARE if stem.endswith(tuple(filter(None, groups.values()))) else _kind_by_ending(stem)
        subject = numbered_patient(subject) if numbers_patients and not view else subject
        patient = _patient(subject, view.upper(), view and f"_{view}", person=groups.get("person", ""))
        slice_number = int(typed_slice) if typed_slice else slice_number
        return Name(path, patient, phase, kind, slice_number, groups.get("structure", ""))
    return None


def numbered_patient(text: str) -> str:
    """A bare number stands for patientNNN."""
    return subject_key("patient" + text) if text.isascii() and text.isdigit() else text


def _kind_by_ending(stem: str) -> Kind:
    ending = _ENDING.search(stem)
    return _KINDS[ending["suffix"].lower() if ending else ""]


def _parse_phase(text: str) -> str | int | None:
    match = _PHASE.fullmatch(text)
    if match is None:
        return None
    return match[1].upper() if match[1] else int(match[2])


def submitted_name(patient: Patient, phase: str, view: str) -> str:
    """A case's file name in a challenge's own form. `view` is the one that the challenge's names carry."""
    if view:
        return f"{patient.subject if patient.view == view.upper() else patient}_{view}_{phase}.nii.gz"
    return f"{patient.scan.subject if is_acdc_patient(patient.scan) else patient}_{phase}.nii.gz"


def is_acdc_patient(scan: Scan) -> bool:
    """Whether it is named as ACDC names its patients."""
    return not scan.view and re.fullmatch(r"patient[0-9]+", scan.subject) is not None


def first_kind_present(names: Sequence[Name], standings: Iterable[Collection[Kind]]) -> list[Name]:
    """The names of the first of these groups of kinds that has any."""
    return next(
        (chosen for kinds in standings if (chosen := [name for name in names if name.kind in kinds])), []
    )
