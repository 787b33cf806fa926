"""Digests of inputs: of values, with the content of each file in place of where it lies."""

import hashlib
import os
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from acdc_score.core.findings import Refusal
from acdc_score.formats.assembly import files_read_with
from acdc_score.formats.sources import Entry
from acdc_score.store.plain_values import flattened
from acdc_score.structs import replace
from acdc_score.version import VERSION

_DIGITS = 32


def digest_of(*plain: Any) -> str:
    """Of numbers, text and bytes, and of lists of those."""
    return hashlib.sha256(msgspec.msgpack.encode(plain)).hexdigest()[:_DIGITS]


@cache
def this_build() -> str:
    """The version, with a digest of the sizes of its modules: two checkouts may have one version."""
    package = Path(__file__).parents[1]
    sizes, folders = [], [str(package)]
    while folders:
        for child in os.scandir(folders.pop()):
            if child.name.endswith((".py", ".c")):
                sizes.append((child.name, child.stat().st_size))
            elif child.name != "__pycache__" and child.is_dir():
                folders.append(child.path)
    return f"{VERSION}+{digest_of(sorted(sizes))[:8]}"


class Fingerprinter:
    """Takes digests of values that name files, and notes the text and the files that it meets."""

    def __init__(self, seeks_probabilities: bool = False, is_quick: bool = False) -> None:
        """`is_quick` is that of `Entry.digest`. A file that cannot be read then counts by its name alone."""
        self._seeks_probabilities, self._is_quick = seeks_probabilities, is_quick
        self.texts: dict[str, str] = {}  # in the order met
        self._contents: dict[tuple[str, str], list[bytes]] = {}
        self._states: dict[str, tuple[int, ...]] = {}  # by path on disk

    def digest(self, *values: Any) -> str:
        """Raises `Refusal` or `OSError` for a file that cannot be read."""
        return digest_of(flattened(values, self.texts.setdefault, {Entry: self._form_of_file}))

    def _form_of_file(self, entry: Entry) -> list[Any]:
        if (place := (entry.path, entry.on_disk)) not in self._contents:
            self._contents[place] = []
            with suppress(Refusal, OSError) if self._is_quick else nullcontext():
                files = files_read_with(entry, self._seeks_probabilities)
                self._states |= {file.on_disk: _state_of(file.on_disk) for file in files}
                self._contents[place] = [file.digest(self._is_quick) for file in files]
        facts = flattened(replace(entry, on_disk="", member=None), self.texts.setdefault)
        return [facts, self._contents[place]]

    @property
    def has_seen_change(self) -> bool:
        """Whether a file was written to since its digest was taken. Raises `OSError`."""
        return any(_state_of(path) != state for path, state in self._states.items())


def _state_of(path: str) -> tuple[int, ...]:
    state = os.stat(path)  # noqa: PTH116 - a Path costs more than the call
    return state.st_size, state.st_mtime_ns, state.st_ctime_ns
