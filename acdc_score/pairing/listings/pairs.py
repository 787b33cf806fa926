"""The table of --pairs, which says which prediction belongs to which file of the reference."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from acdc_score.core.findings import Note
from acdc_score.core.keys import PHASES, SINGLE
from acdc_score.core.patients import Patient, subject_key
from acdc_score.core.text import folded
from acdc_score.errors import UsageError
from acdc_score.formats.readers import INFO_FILE, volume_extension
from acdc_score.formats.tables.sheets import SheetRow, parse_sheet, read_text
from acdc_score.pairing.listings.listing import Listing, with_entries
from acdc_score.pairing.names import Kind, Name, parse_name
from acdc_score.structs import replace


class _Pair(NamedTuple):
    line: int
    prediction: str
    reference: str
    patient: str
    phase: str | int | None


def list_pairs(listing: Listing, table: Path, is_run: bool) -> Listing:
    """Only the listed files count. A prediction that is not there is a missing case."""
    source, names = listing.source, dict[str, Name]()
    finder, lines = _Finder(source.paths), dict[str, int]()
    for pair in _read(table):
        typed = pair.prediction if is_run else pair.reference
        paths = finder.find(typed)
        if len(paths) > 1 or not (paths or is_run):
            cause = f"could be {paths[0]} or {paths[1]}" if paths else "is no file of the reference"
            raise UsageError(
                f"{table.name}, line {pair.line}: {typed} {cause}. Give its path inside the folder."
            )
        for path in paths:
            if lines.setdefault(path, pair.line) != pair.line:
                raise UsageError(
                    f"{table.name} lists {path} on lines {lines[path]} and {pair.line}. Keep one."
                )
            names[path] = Name(
                path, Patient(pair.patient), pair.phase, Kind.PREDICTION if is_run else Kind.REFERENCE
            )
    volumes = (path for path in source.paths if volume_extension(path) or path in listing.names)
    others = [path for path in volumes if path not in names]
    kept = [
        entry for entry in source.entries if entry.path in names or entry.path.lower().endswith(INFO_FILE)
    ]
    whose = "a run" if is_run else "the reference"
    template = "{table} leaves out {n:count volume} of {whose}, such as {first}."
    notes = (Note(template, table=table.name, n=len(others), whose=whose, first=others[0]),) if others else ()
    return replace(listing, source=with_entries(source, kept), names=names, notes=notes)


def _read(table: Path) -> list[_Pair]:
    sheet = parse_sheet(read_text(table), table.name, lambda cells: {"prediction", "reference"} <= set(cells))
    if sheet is None or not sheet.lines:
        raise UsageError(f"{table.name} needs the columns prediction and reference, and a row for each case.")
    references = [line("reference").replace("\\", "/") for line in sheet.lines]
    pairs, lines = [], dict[tuple[str, object], int]()
    for line, path, named in zip(sheet.lines, references, _named_by_path(references), strict=True):
        if not path:
            raise UsageError(f"{table.name}, line {line.number}: its reference is blank.")
        patient = line("patient") or named.spelling
        pair = _Pair(line.number, line("prediction"), path, patient, _phase(line, named, table))
        if (first := lines.setdefault((subject_key(pair.patient), pair.phase), pair.line)) != pair.line:
            raise UsageError(
                f"{table.name} gives {pair.patient} on lines {first} and {pair.line}. Each case "
                "needs its own patient or phase."
            )
        pairs.append(pair)
    return pairs


def _phase(line: SheetRow, named: Name, table: Path) -> str | int | None:
    typed = line("phase").upper()
    if typed not in (*PHASES, SINGLE.upper(), ""):
        raise UsageError(
            f"{table.name}, line {line.number}: its phase is {line('phase')!r}, where it should be "
            "ED, ES or blank."
        )
    return typed if typed in PHASES else None if typed else named.phase


def _named_by_path(paths: Sequence[str]) -> list[Name]:
    """By their files' names, or by their folders' where the files are all called alike."""
    names = [parse_name(path) for path in paths]
    if max(Counter((name.scan, name.phase) for name in names).values()) == 1:
        return names
    folders = [path.split("/")[:-1] for path in paths]
    depths = range(-min(map(len, folders)), 0)
    varying = [depth for depth in depths if len({parts[depth] for parts in folders}) > 1]
    return [
        replace(name, patient=Patient("_".join(parts[depth] for depth in varying) or name.spelling))
        for name, parts in zip(names, folders, strict=True)
    ]


class _Finder:
    """A typed path may start higher or lower than the folder that was passed."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._whole: Mapping[str, str] = {folded(path): path for path in paths}
        self._by_end: dict[str, list[str]] = {}
        for key, path in self._whole.items():
            for end in _ends_of(key):
                self._by_end.setdefault(end, []).append(path)

    def find(self, typed: str) -> list[str]:
        key = folded(posixpath.normpath(typed.replace("\\", "/")))
        whole = next((self._whole[end] for end in _ends_of(key) if end in self._whole), None)
        return [whole] if whole else self._by_end.get(key, [])


def _ends_of(path: str) -> list[str]:
    """The longest first."""
    return [path, *(path[slash.end() :] for slash in re.finditer("/", path))]
