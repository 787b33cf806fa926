"""manifest.json: what makes a folder one of results, and which files belong to it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec

from acdc_score.errors import ResultsError
from acdc_score.formats.json_files import newer_format, read_json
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


def read_manifest(path: Path) -> dict[str, Any]:
    """A manifest that this release can open. Raises `ResultsError`."""
    try:
        manifest = read_json(path)
        if refusal := newer_format(manifest, RESULTS_FORMAT):
            raise ResultsError(f"{path} {refusal}")
        msgspec.convert(manifest, _Folder)
    except (ValueError, msgspec.ValidationError) as error:
        raise ResultsError(f"{path} is damaged or was not written by acdc-score: {error}.") from None
    return dict(manifest)
