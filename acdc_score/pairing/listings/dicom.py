"""Which case each SEG or RTSTRUCT is: by its path where that says so, and otherwise by its header."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from acdc_score.core.findings import Problem
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import ED, ES, PHASES
from acdc_score.core.labels import Labels
from acdc_score.core.patients import Patient
from acdc_score.formats.dicom.identity import Identity, identity_of
from acdc_score.formats.dicom_kinds import DAMAGED, IMAGE, Sniffed, dicom_among
from acdc_score.formats.readers import RTSTRUCT, SEG
from acdc_score.formats.sources import Entry, Source, list_source
from acdc_score.options.parsing import Options
from acdc_score.pairing.listings.dicom_images import ImageShelf
from acdc_score.pairing.listings.dicom_sizes import lv_size
from acdc_score.pairing.listings.listing import Listing, with_entries
from acdc_score.pairing.names import Kind, Name, by_pattern, parse_name
from acdc_score.parallel import process_count, run_tasks
from acdc_score.structs import replace

_ENDING = re.compile(r"(\.(seg|rtss|rtstruct))?(\.(dcm|dicom|ima))?\Z", re.IGNORECASE)
_CASE_WORD = re.compile(
    r"(patient|pat|case|subject|subj|sub|pt|p)[_\- ]?[0-9]{1,6}(?![0-9a-z])", re.IGNORECASE
)
_NO_ID = re.compile(r"|0+|anon[a-z]*|unknown|none|na|n/a|patient(id)?|id", re.IGNORECASE)
_PHASE_WORDS = {
    phase: re.compile(rf"(?<![a-z])(?:{short}|(?:end)?{long}[a-z]*)(?![a-z])", re.IGNORECASE)
    for phase, short, long in ((ED, "ed", "diastol"), (ES, "es", "systol"))
}
_LEAST_CONTRACTION = 0.02  # under which two files are two segmentations of one moment
_MOST_FILES_OF_ONE_ID = 4
_COST_IN_PLAIN_CASES = 0.5


def list_dicom(
    source: Source, dicom: Sequence[Sniffed], options: Options, is_run: bool, needs_grids: bool
) -> Listing:
    images = [file for file in dicom if file.entry.format == IMAGE]
    entries = [file.entry for file in dicom if file.entry.format != IMAGE]
    # A damaged file counts only if it is named as a case.
    entries = [
        replace(entry, format=SEG) if entry.format == DAMAGED else entry
        for entry in entries
        if entry.format != DAMAGED or source.is_one_file or _by_name(entry.path).phase is not None
    ]
    if source.is_one_file and needs_grids and entries and entries[0].format == RTSTRUCT:
        beside = dicom_among(list_source(Path(entries[0].on_disk).parent).entries)
        images = [file for file in beside if file.entry.format == IMAGE]
    jobs = options.work.jobs
    identities = run_tasks(
        identity_of, entries, process_count(jobs, int(len(entries) * _COST_IN_PLAIN_CASES))
    )
    drawn_on = ImageShelf(images if needs_grids else [], jobs).find(entries, identities)
    hide = _PathCleaner(word for identity in identities for word in identity.private)
    entries = [
        replace(
            entry,
            path=hide(entry.path),
            series=file.series,
            patient_id=_id_in(head),
            frame_of_reference=head.frame_of_reference,
            surface_m2=head.surface_m2 or file.surface_m2,
            model=head.model,
        )
        for entry, file, head in zip(entries, drawn_on, identities, strict=True)
    ]
    known = dict(zip(entries, identities, strict=True))
    pattern = options.cases.name_pattern if is_run else options.cases.reference_pattern
    labels = options.reading.run_labels if is_run else options.reading.reference_labels
    names = _with_phases(_names(known, pattern, source.folder_name), known, labels, jobs)

    sniffed = {file.entry.path for file in dicom}
    others = [replace(entry, path=hide(entry.path)) for entry in source.entries if entry.path not in sniffed]
    listed = with_entries(source, [*others, *(entry for entry in entries if entry in names)])
    seen = "It has no PatientID that can be read, and its name gives no case"
    unnamed = Problem("unreadable-file", seen, "Export it again.")
    listed.problems += [(entry.path, unnamed) for entry in entries if entry not in names and not pattern]
    shown = {entry.path: file.shown for entry, file in zip(entries, drawn_on, strict=True) if file.shown}
    return Listing(listed, {entry.path: name for entry, name in names.items()}, shown, n_images=len(images))


class _PathCleaner:
    """Exports are often named after the person. Such a folder or file is shown by a number."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words, self._numbers = set(words), dict[str, int]()

    def __call__(self, path: str) -> str:
        return "/".join(map(self._part, path.split("/"))) if self._words else path

    def _part(self, part: str) -> str:
        spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", part).casefold()
        digits = re.sub(r"(?<=[0-9])[-_.](?=[0-9]{2}(?![0-9]))", "", spaced)
        if not self._words.intersection(re.findall(r"[^\W\d_]+|[0-9]+", f"{spaced} {digits}")):
            return part
        number = self._numbers.setdefault(part, len(self._numbers) + 1)
        return " ".join(
            [f"(hidden {number})", *(phase for phase in PHASES if _PHASE_WORDS[phase].search(part))]
        )


def _id_in(identity: Identity) -> str:
    return "" if _NO_ID.fullmatch(identity.patient_id) else identity.patient_id


def _by_name(path: str) -> Name:
    name = parse_name(_ENDING.sub("", path, count=1) + ".nii")
    kind = name.kind if name.kind in (Kind.REFERENCE, Kind.PREDICTION) else Kind.SEGMENTATION
    return replace(name, path=path, kind=kind, slice=None)


def _names(known: Mapping[Entry, Identity], pattern: str | None, folder_name: str) -> dict[Entry, Name]:
    """Without the files that nothing names."""
    if pattern:
        matched = {entry: by_pattern(entry.path, pattern, folder_name) for entry in known}
        return {
            entry: replace(name, kind=_by_name(entry.path).kind) for entry, name in matched.items() if name
        }
    names = {entry: _by_name(entry.path) for entry in known}
    ids = {entry: entry.patient_id for entry in known}
    if len(set(ids.values())) == 1 and len(ids) > _MOST_FILES_OF_ONE_ID:  # an anonymiser's constant
        ids = dict.fromkeys(ids, "")
    said = {entry: _said_by_path(name, bool(ids[entry])) for entry, name in names.items()}
    ids_of, spellings_of = _grouped(said, ids), _grouped(ids, said)
    chosen = {}
    for entry, name in names.items():
        # A name that the files of several patients share names none of them.
        spelling = said[entry] if len(ids_of.get(said[entry], ())) < 2 else ""
        shared = [other for other in spellings_of.get(ids[entry], ()) if len(ids_of[other]) < 2]
        if spelling := spelling or (shared[0] if len(shared) == 1 else ids[entry]):
            aliases = (ids[entry], *reversed(name.folder.split("/")), name.spelling)
            patient = Patient(spelling, aliases=tuple(filter(None, dict.fromkeys(aliases))))
            chosen[entry] = replace(name, patient=patient)
    return chosen


def _grouped(keys: Mapping[Entry, str], values: Mapping[Entry, str]) -> dict[str, set[str]]:
    groups: dict[str, set[str]] = {key: set() for key in keys.values() if key}
    for entry, key in keys.items():
        if key and values[entry]:
            groups[key].add(values[entry])
    return groups


def _said_by_path(name: Name, has_id: bool) -> str:
    """The patient, if the path plainly names one. Without an ID, any part with a digit must do."""
    if name.phase is not None and re.search("[0-9]", name.spelling) and "(hidden" not in name.spelling:
        return name.spelling
    parts = [*name.folder.split("/"), name.spelling]
    if plain := next(filter(None, map(_CASE_WORD.match, parts)), None):
        return plain[0]
    if has_id:
        return ""
    return next((part for part in parts if re.search("[0-9]", part)), parts[0] or name.spelling)


def _with_phases(
    names: Mapping[Entry, Name], known: Mapping[Entry, Identity], labels: Labels, jobs: int | None
) -> dict[Entry, Name]:
    phases = {
        entry: name.phase
        if name.phase is not None
        else _phase_in([*reversed(entry.path.split("/")), *known[entry].descriptions])
        for entry, name in names.items()
    }
    by_patient = group_by(names, lambda entry: (names[entry].scan, names[entry].kind))
    open_pairs = [
        files for files in by_patient.values() if len(files) == 2 and None in map(phases.get, files)
    ]
    sized = [entry for files in open_pairs for entry in files]
    sizes = dict(
        zip(sized, run_tasks(partial(lv_size, labels), sized, process_count(jobs, len(sized))), strict=True)
    )
    for files in open_pairs:
        small, large = sorted(files, key=sizes.__getitem__)
        stated = phases[small] or phases[large]
        fits = phases[small] in (None, ES) and phases[large] in (None, ED)
        if fits and 0 < sizes[small] < (1 - _LEAST_CONTRACTION) * sizes[large]:
            phases[small], phases[large] = ES, ED
        else:  # they are then reported as two files for one case
            phases[small] = phases[large] = stated or ED
    for files in by_patient.values():
        for entry in files if len(files) > 2 else ():
            phases[entry] = phases[entry] or ED
    return {entry: replace(name, phase=phases[entry]) for entry, name in names.items()}


def _phase_in(texts: Collection[str]) -> str | None:
    """Of the first text that names just one."""
    named = ([phase for phase in PHASES if _PHASE_WORDS[phase].search(text)] for text in texts)
    return next((phases[0] for phases in named if len(phases) == 1), None)
