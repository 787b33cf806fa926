"""The index file: a reference's cases, frames and headers, with no voxel and no diagnosis."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np

from acdc_score.core.findings import Refusal
from acdc_score.core.patients import Patient
from acdc_score.core.volumes import Header
from acdc_score.errors import UnusableReferenceError
from acdc_score.formats.bounded import require_size
from acdc_score.formats.images.nifti import header_from_fields
from acdc_score.formats.json_files import json_bytes, newer_format, read_json
from acdc_score.version import INDEX_FORMAT, VERSION

_KIND = "index"


# `pack` makes file names of these.
_PatientName = Annotated[str, msgspec.Meta(pattern=r"^[^/\\\x00]+\Z")]


class _IndexedPatient(msgspec.Struct):
    frames: dict[Literal["ED", "ES"], int]
    cases: dict[Literal["ED", "ES", "single"], Annotated[int, msgspec.Meta(ge=0)] | None]  # among the headers
    first_frame: Literal[0, 1] | None = None


class _StoredIndex(msgspec.Struct):
    kind: Literal["index"]
    format: Annotated[int, msgspec.Meta(ge=1)]
    sha256: str
    patients: dict[_PatientName, _IndexedPatient]
    headers: list[dict[str, Any]]
    views: tuple[str, ...] = ()


class Index(NamedTuple):
    """A reference without its voxels."""

    headers: dict[Patient, dict[str, Header | None]]  # by phase; None where there was only an Info.cfg
    views: tuple[str, ...] = ()  # beyond the usual ones


def is_index(path: Path) -> bool:
    """Whether a path is meant as an index, by its name."""
    return path.suffix.lower() == ".json" and not path.is_dir()


def is_replaceable(path: Path) -> bool:
    """An empty file, or an index even if it is damaged."""
    try:
        with path.open("rb") as stream:
            start = stream.read(200)
    except OSError:
        return False
    return not start or re.search(rb'"kind":\s*"index"', start) is not None


def index_bytes(index: Index) -> bytes:
    """The file of an index."""
    places: dict[str, int] = {}  # most headers are shared by two cases, so each is stored once

    def place_of(header: Header) -> int:
        return places.setdefault(json.dumps({"shape": header.grid.shape, **header.nifti_fields}), len(places))

    patients = {
        str(patient): {
            "frames": dict(patient.frames),
            "cases": {phase: header and place_of(header) for phase, header in headers.items()},
            "first_frame": patient.first_frame,
        }
        for patient, headers in index.headers.items()
    }
    content = {"patients": patients, "headers": [json.loads(text) for text in places]}
    start = {"format": INDEX_FORMAT, "kind": _KIND, "version": VERSION, "sha256": _digest(content)}
    return json_bytes(start | content | {"views": index.views}, indent=None)


def read_index(path: Path) -> Index:
    """Raises `UnusableReferenceError` for a file that is damaged, too new or no index."""
    try:
        stored = read_json(path)
        if not isinstance(stored, dict) or stored.get("kind") != _KIND:
            raise ValueError("it is not a file that `acdc-score index` wrote")
        if refusal := newer_format(stored, INDEX_FORMAT):
            raise UnusableReferenceError(f"The index {path} {refusal}")
        if stored.get("sha256") != _digest({name: stored.get(name) for name in ("patients", "headers")}):
            raise ValueError("its content does not match its checksum")
        with np.errstate(all="ignore"):
            return _index_of(msgspec.convert(stored, _StoredIndex, strict=False))
    except (ValueError, msgspec.ValidationError, Refusal, LookupError, TypeError, OverflowError) as error:
        raise UnusableReferenceError(
            f"The index {path} is damaged: {error}. Write it again with `acdc-score index`."
        ) from None


def _index_of(stored: _StoredIndex) -> Index:
    headers = []
    for fields in stored.headers:
        x, y, z = map(int, fields["shape"])
        require_size(shape := (x, y, z))
        headers.append(header_from_fields(shape, fields) if len(fields) > 1 else Header.of_array(shape))
    index = Index({}, stored.views)
    for name, indexed in stored.patients.items():
        frames = {str(phase): frame for phase, frame in indexed.frames.items()}
        patient = Patient(name, frames=frames, first_frame=indexed.first_frame)
        index.headers[patient] = {
            phase: None if at is None else headers[at] for phase, at in indexed.cases.items()
        }
    if not any(index.headers.values()):
        raise ValueError("it has no case")
    return index


def _digest(content: Mapping[str, Any]) -> str:
    """Of the values, so that a formatter or another line ending does no harm."""
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
