"""Saving and opening a results folder. Every file is checked against the manifest when it is opened."""

import hashlib
import os
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from acdc_score.core.table import Table
from acdc_score.errors import ResultsError
from acdc_score.formats.json_files import json_bytes
from acdc_score.formats.tables.sheets import SheetError, as_text
from acdc_score.results.files import ResultFiles
from acdc_score.store.csv_text import CsvFile, csv_bytes, parse_csv
from acdc_score.store.manifest import FIGURES, MANIFEST, listed_paths, read_manifest
from acdc_score.store.replacing import is_interrupted, locate, locked, replace_files, roll_back

REPORT, METHODS = "report.html", "methods.md"
_AGAIN = "Restore the file, or score the run again."
_PAUSES_S = (0.01, 0.05)  # for which a folder must stand still before it is called damaged
_MOST_LOOKS = 200


def would_replace_baseline(results: ResultFiles, folder: Path) -> bool:
    """Whether saving into the folder would overwrite a baseline that must be kept.

    A failed run in its baseline's place would pass on the next try. Nor may one run replace many.
    """
    if results.kept_baseline is None:
        return False
    return os.path.realpath(_folder_of(results.kept_baseline)) == os.path.realpath(folder)


def _folder_of(path: Path) -> Path:
    return path.parent if path.name == MANIFEST else path


def save_results(results: ResultFiles, folder: Path) -> None:
    """Replaces the folder's results as a whole. If it cannot, it leaves them and raises `ResultsError`."""
    if would_replace_baseline(results, folder):
        raise ResultsError(
            f"The run failed or its baseline is one of several, so it may not replace {folder}. "
            "Choose another folder."
        )
    tables = {f"{name}.csv": (table, CsvFile(table)) for name, table in results.tables.items()}
    texts = {REPORT: results.report_html, METHODS: results.methods_md}
    others = {name: text.encode() for name, text in texts.items() if text is not None}
    files: dict[str, bytes | Iterable[bytes]] = {name: file for name, (_, file) in tables.items()}
    files |= others | {f"{FIGURES}/{name}": data for name, data in results.figures.items()}

    def manifest() -> Iterator[bytes]:
        """Only once the tables are written."""
        listing: dict[str, Any] = {
            name: {"sha256": file.sha256.hexdigest(), "rows": file.n_rows, "columns": dict(table.types)}
            for name, (table, file) in tables.items()
        }
        listing |= {name: {"sha256": _digest(data)} for name, data in others.items()}
        figures = {"figures": list(results.figures)} if results.figures else {}
        yield json_bytes({**results.manifest, "files": listing, **figures})

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            roll_back(folder)
            old_names = _replaceable(folder, results.manifest["kind"], files)
            replace_files(folder, old_names, files, manifest())
    except OSError as error:
        raise ResultsError(
            f"The results cannot be written to {folder}: {error.strerror or error}"
            + (f" ({Path(error.filename).name})" if error.filename else "")
            + ". Earlier results there are unchanged. Close programs that hold them open, make room, "
            "or choose another folder with -o."
        ) from None


def require_writable(folder: Path, kind: str) -> None:
    """Raises before the work the `ResultsError` that `save_results` would raise after it."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        cause = "is read-only" if nearest.is_dir() else "is not a folder"
        raise ResultsError(
            f"The results cannot be written to {folder}: {nearest} {cause}. Choose another with -o."
        )
    if is_interrupted(folder):
        return
    try:
        _replaceable(folder, kind, ())
    except ResultsError:
        # Another command may have been moving the files.
        with locked(folder):
            roll_back(folder)
            _replaceable(folder, kind, ())


def _replaceable(folder: Path, kind: str, new_names: Collection[str]) -> list[str]:
    """The files of the folder's present results. Raises `ResultsError` if they may not be replaced."""
    listed = []
    if os.path.lexists(folder / MANIFEST):
        try:
            manifest = read_manifest(folder / MANIFEST)
        except ResultsError as error:
            raise ResultsError(f"{error} Nothing was overwritten: choose another folder with -o.") from None
        if (held := manifest.get("kind")) != kind:
            raise ResultsError(f"{folder} holds {held} results. Choose another folder with -o.")
        listed = [name for name in listed_paths(manifest) if not (folder / name).is_dir()]
    for name in new_names:
        if name not in listed and os.path.lexists(folder / name):
            raise ResultsError(
                f"{folder / name} is listed in no manifest, so it is not overwritten. "
                "Move it, or choose another folder with -o."
            )
    return listed


class _Look(NamedTuple):
    """A folder's files, as they were read one after the other."""

    manifest: dict[str, Any]
    files: dict[str, bytes]
    fault: str = ""

    @property
    def is_as_written(self) -> bool:
        digests = {name: entry.get("sha256") for name, entry in self.manifest.get("files", {}).items()}
        return not self.fault and all(digests[name] == _digest(self.files[name]) for name in self.files)


def _look_at(folder: Path) -> _Look:
    if not locate(folder, MANIFEST).is_file():
        cause = f"has no {MANIFEST}" if folder.is_dir() else "is not a folder"
        fault = f"{folder} {cause}, so it holds no complete results. Pass a folder that acdc-score wrote."
        return _Look({}, {}, fault)
    try:
        look = _Look(read_manifest(locate(folder, MANIFEST)), {})
    except ResultsError as error:
        return _Look({}, {}, str(error))
    for file in look.manifest["files"]:
        try:
            look.files[file] = locate(folder, file).read_bytes()
        except OSError as error:
            if file == METHODS:  # like a figure, it is there to be taken away
                continue
            return look._replace(fault=f"{folder / file} cannot be read: {error.strerror}. {_AGAIN}")
    return look


def _steady_look_at(folder: Path) -> _Look:
    """Reads the folder until it is whole or stops changing, as another command may be writing it."""
    look, n_same = _look_at(folder), 0
    for _ in range(_MOST_LOOKS):
        if look.is_as_written or n_same == len(_PAUSES_S):
            break
        time.sleep(_PAUSES_S[n_same])
        look, earlier = _look_at(folder), look
        n_same = n_same + 1 if look == earlier else 0
    return look


def open_results(folder: Path, tables: Collection[str] | None = None) -> ResultFiles:
    """Opens a results folder, or only the named tables. Raises `ResultsError` if any file is damaged."""
    folder = _folder_of(folder)
    manifest, files, fault = _steady_look_at(folder)
    if fault:
        raise ResultsError(fault)
    opened, report_html = {}, None
    methods_md = files[METHODS].decode(errors="replace") if METHODS in files else None
    for file, listed in manifest.pop("files").items():
        name, data = file.removesuffix(".csv"), files.get(file, b"")
        try:
            if file == REPORT and tables is None:
                report_html = as_text(data, file)
            elif name != file and (tables is None or name in tables):
                opened[name] = _table_of(data, file, listed)
            elif name != file and _digest(data) != listed.get("sha256"):
                _table_of(data, file, listed)
        except SheetError as error:
            raise ResultsError(f"In {folder}, {error} {_AGAIN}") from None
    figures = {}
    for name in manifest.pop("figures", ()):
        # Figures are there to be taken away, so a lost one is no damage.
        if tables is None and (path := locate(folder, f"{FIGURES}/{name}")).is_file():
            figures[name] = path.read_bytes()
    return ResultFiles(manifest, opened, report_html, figures, methods_md=methods_md)


def _table_of(data: bytes, file: str, listed: Mapping[str, Any]) -> Table[Any]:
    """Parses a saved table. Raises `SheetError` unless it is what the manifest's entry `listed` says."""
    types = listed.get("columns")
    if not isinstance(types, dict) or not types or not all(isinstance(kind, str) for kind in types.values()):
        raise SheetError(MANIFEST + " is damaged: it gives no columns for {file}", file=file)
    table = parse_csv(as_text(data, file), file, types)
    if len(table.rows) != listed.get("rows"):
        seen = "{file} has {n_rows} rows, but {n_written} were written"
        raise SheetError(seen, file=file, n_rows=len(table.rows), n_written=listed.get("rows"))
    # Another separator or line ending does no harm, as long as every value is still the same.
    if listed.get("sha256") != _digest(data) and listed.get("sha256") != _digest(csv_bytes(table)):
        seen = "{file} no longer has the values that were written: it was edited or sorted, "
        raise SheetError(seen + "or a spreadsheet rounded its numbers when it saved it", file=file)
    return table


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
