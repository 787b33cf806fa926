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
from acdc_score.core.keys import Case, Patient, patient_key
from acdc_score.core.volumes import Header
from acdc_score.errors import UnusableReferenceError
from acdc_score.formats.bounded import require_size
from acdc_score.formats.images.nifti import header_from_fields
from acdc_score.store.manifest import json_bytes, newer_format, read_json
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
    patients: dict[str, Patient]
    headers: dict[Case, Header | None]  # None where the reference had only an Info.cfg
    views: tuple[str, ...] = ()  # beyond the usual ones


def is_index(path: Path) -> bool:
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
    headers: dict[str, int] = {}  # most are shared by two cases, so each is stored once
    cases: dict[str, dict[str, int | None]] = {key: {} for key in index.patients}
    for case, header in index.headers.items():
        text = header and json.dumps({"shape": header.grid.shape, **header.nifti_fields})
        cases[case.patient][case.phase] = headers.setdefault(text, len(headers)) if text else None
    content = {
        "patients": {
            patient.name: {
                "frames": dict(patient.frames),
                "cases": cases[key],
                "first_frame": patient.first_frame,
            }
            for key, patient in index.patients.items()
        },
        "headers": [json.loads(text) for text in headers],
    }
    start = {"format": INDEX_FORMAT, "kind": _KIND, "version": VERSION, "sha256": _digest(content)}
    return json_bytes(start | content | {"views": index.views}, indent=None)


def read_index(path: Path) -> Index:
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
        require_size((x, y, z))
        headers.append(
            header_from_fields((x, y, z), fields) if len(fields) > 1 else Header.of_array((x, y, z))
        )
    index = Index({}, {}, stored.views)
    for name, patient in stored.patients.items():
        key = patient_key(name)
        index.patients[key] = Patient(
            name,
            {str(phase): frame for phase, frame in patient.frames.items()},
            first_frame=patient.first_frame,
        )
        for phase, at in patient.cases.items():
            index.headers[Case(key, phase)] = None if at is None else headers[at]
    if not index.headers:
        raise ValueError("it has no case")
    return index


def _digest(content: Mapping[str, Any]) -> str:
    """Of the values, so that a formatter or another line ending does no harm."""
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
