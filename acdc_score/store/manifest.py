"""manifest.json: what makes a folder one of results, and which files belong to it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec

from acdc_score.core.text import encodable
from acdc_score.errors import ResultsError
from acdc_score.formats.tables.sheets import SheetError, read_bytes
from acdc_score.version import RESULTS_FORMAT

MANIFEST, FIGURES = "manifest.json", "figures"
# A plain name only: a rerun deletes what the manifest lists.
_FileName = Annotated[str, msgspec.Meta(pattern=rf"^(?!{MANIFEST}\Z)[A-Za-z0-9][A-Za-z0-9_.-]{{0,100}}\Z")]


class _Folder(msgspec.Struct):
    """What every manifest has."""

    format: Annotated[int, msgspec.Meta(ge=1)]
    files: dict[_FileName, dict[str, Any]]
    figures: list[_FileName] = []


def listed_paths(manifest: Mapping[str, Any]) -> list[str]:
    """All that belongs to the results, relative to their folder."""
    return [*manifest["files"], *(f"{FIGURES}/{name}" for name in manifest.get("figures", ()))]


def json_bytes(value: Mapping[str, Any], indent: int | None = 1) -> bytes:
    return (encodable(json.dumps(value, indent=indent, ensure_ascii=False)) + "\n").encode()


def read_json(path: Path) -> Any:
    """Raises ValueError with the cause."""
    try:
        return json.loads(read_bytes(path))
    except SheetError as error:
        raise ValueError(str(error).removesuffix(".")) from None
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def newer_format(stored: Any, newest: int) -> str | None:
    """What to say of a file that a later release wrote. Nothing else in it can be relied on."""
    number = stored.get("format") if isinstance(stored, dict) else None
    if type(number) is not int or number <= newest:
        return None
    return (
        f"is of the newer format {number}, and this release reads formats up to {newest}. Upgrade acdc-score."
    )


def read_manifest(path: Path) -> dict[str, Any]:
    try:
        manifest = read_json(path)
        if refusal := newer_format(manifest, RESULTS_FORMAT):
            raise ResultsError(f"{path} {refusal}")
        msgspec.convert(manifest, _Folder)
    except (ValueError, msgspec.ValidationError) as error:
        raise ResultsError(f"{path} is damaged or was not written by acdc-score: {error}.") from None
    return dict(manifest)
