"""The JSON files that acdc-score writes and reads again: manifests and indexes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acdc_score.core.text import encodable
from acdc_score.formats.tables.sheets import SheetError, read_bytes


def json_bytes(value: Mapping[str, Any], indent: int | None = 1) -> bytes:
    """As UTF-8, with a line end."""
    return (encodable(json.dumps(value, indent=indent, ensure_ascii=False)) + "\n").encode()


def read_json(path: Path) -> Any:
    """Raises ValueError with the cause."""
    try:
        return json.loads(read_bytes(path))
    except SheetError as error:
        raise ValueError(error.problem.what_was_seen) from None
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
