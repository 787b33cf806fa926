"""The work that a results folder keeps, so that the same command again does only what is new.

It is a text file with a line per record: its subject's slot, its key, its content and a checksum. A damaged
line costs only that record. While a command runs, it adds its records to a journal beside that file, which
the next command reads too if this one is killed. Nothing else ever depends on either file.
"""

import binascii
import os
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from acdc_score.core.findings import Note
from acdc_score.errors import ResultsError
from acdc_score.store.outputs import write_file

KEPT_WORK, JOURNAL = ".acdc-work", ".acdc-work-new"
_SECONDS_WITHOUT_JOURNAL = 2  # so a short command that fails leaves no folder behind


class KeptWork:
    """The records of one results folder. If they cannot be read or written, the work is simply done again."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._started_s = folder, time.monotonic()
        self._records: dict[str, dict[str, bytes]] = {}  # by slot, then by key
        self._used: set[str] = set()  # the keys that this command has needed
        self._unwritten: list[bytes] = []
        self._lock = threading.Lock()
        self._is_reused: dict[object, bool] = {}  # by study
        for path in (path for path in (folder / KEPT_WORK, folder / JOURNAL) if _is_plain_file(path)):
            with suppress(OSError), path.open("rb") as lines:
                for line in lines:
                    with suppress(ValueError):
                        slot, key, content = _parsed(line)
                        self._records.setdefault(slot, {})[key] = content

    def records_in(self, slot: str) -> Mapping[str, bytes]:
        """By key."""
        return self._records.get(slot, {})

    def add(self, slot: str, new: Mapping[str, bytes], reused: Iterable[str]) -> None:
        """Notes the records that one subject has needed. Any thread may call it."""
        with self._lock:
            self._records[slot] = {**self.records_in(slot), **new}
            self._used.update(new, reused)
            self._unwritten += [_line(slot, key, content) for key, content in new.items()]
            if self._unwritten and time.monotonic() - self._started_s > _SECONDS_WITHOUT_JOURNAL:
                with suppress(OSError):
                    self._folder.mkdir(parents=True, exist_ok=True)
                    _append(self._folder / JOURNAL, self._unwritten)
                self._unwritten.clear()

    def count(self, study: object, is_reused: bool) -> None:
        """A study that is examined twice counts as used again only if it was both times."""
        self._is_reused[study] = is_reused and self._is_reused.get(study, True)

    @property
    def notes(self) -> list[Note]:
        """How much was used again, if anything was."""
        n_reused, n_studies = sum(self._is_reused.values()), len(self._is_reused)
        template = (
            "The work on {n_reused} of {n_studies} studies was used again, as their files are unchanged."
        )
        return [Note(template, n_reused=n_reused, n_studies=n_studies)] if n_reused else []

    def finish(self, results_were_saved: bool) -> None:
        """Leaves just the records of the results that the folder now holds."""
        with suppress(OSError, ResultsError):
            if results_were_saved:
                lines = (
                    _line(slot, key, records[key])
                    for slot, records in sorted(self._records.items())
                    for key in sorted(self._used.intersection(records))
                )
                if (self._folder / KEPT_WORK).is_symlink():
                    (self._folder / KEPT_WORK).unlink()
                write_file(self._folder / KEPT_WORK, lines)
            (self._folder / JOURNAL).unlink(missing_ok=True)


def _is_plain_file(path: Path) -> bool:
    """A folder from elsewhere may hold a link, which must not be followed."""
    return os.path.isfile(path) and not path.is_symlink()  # noqa: PTH113 - it never raises


def _append(path: Path, lines: Iterable[bytes]) -> None:
    if _is_plain_file(path) or not os.path.lexists(path):
        with path.open("ab") as journal:
            journal.write(b"\n" + b"".join(lines))  # a killed command may have left half a line


def _line(slot: str, key: str, content: bytes) -> bytes:
    fields = f"{slot} {key} ".encode() + binascii.b2a_base64(content, newline=False)
    return b"%s %08x\n" % (fields, binascii.crc32(fields))


def _parsed(line: bytes) -> tuple[str, str, bytes]:
    """Raises ValueError if the line is damaged."""
    fields, _, checksum = line.rstrip().rpartition(b" ")
    if int(checksum, 16) != binascii.crc32(fields):
        raise ValueError("wrong checksum")
    slot, key, content = fields.decode().split(" ")
    return slot, key, binascii.a2b_base64(content)
