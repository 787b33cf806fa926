"""The work that a results folder keeps, so that the same command again does only what is new.

It is a text file with a line per record: its slot, its key, its content and a checksum. A damaged
line costs only that record. While a command runs, it adds its records to a journal beside that file, which
the next command reads too if this one is killed. Nothing else ever depends on either file.
"""

import binascii
import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from operator import itemgetter
from pathlib import Path

from acdc_score.core.findings import Note
from acdc_score.core.grouping import group_by
from acdc_score.store.replacing import write_durably

KEPT_WORK, JOURNAL, _STAGED = ".acdc-work", ".acdc-work-new", ".acdc-work-part"
SLOT_LETTERS = 12
_SECONDS_WITHOUT_JOURNAL = 2  # so a short command that fails leaves no folder behind


class KeptWork:
    """The records of one results folder. If they cannot be read or written, the work is simply done again."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._started_s = folder, time.monotonic()
        self._paths = folder / KEPT_WORK, folder / JOURNAL
        self._places = _places_in(self._paths)  # the records themselves stay on the disk
        self._used: set[str] = set()  # the keys that this command has needed
        self._unwritten: list[bytes] = []
        self._has_new = False
        self._is_reused: dict[object, bool] = {}  # by study
        self._lock = threading.Lock()

    def records_in(self, slot: str) -> dict[str, bytes]:
        """By key: those that earlier commands have left."""
        records = {}
        for _, key, content, _ in map(bytes.split, _lines_at(self._places.get(slot.encode(), ()))):
            with suppress(binascii.Error):
                records[key.decode()] = binascii.a2b_base64(content)
        return records

    def add(self, slot: str, new: Mapping[str, bytes], reused: Iterable[str]) -> None:
        """Notes the records that were needed in one slot. Any thread may call it."""
        with self._lock:
            self._used.update(new, reused)
            self._has_new |= bool(new)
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
        kept, journal = self._paths
        with suppress(OSError):
            (staged := self._folder / _STAGED).unlink(missing_ok=True)  # of a command that failed here
            if results_were_saved and not self._is_up_to_date:
                write_durably({staged: self._used_lines()})
                staged.replace(kept)
            journal.unlink(missing_ok=True)

    @property
    def _is_up_to_date(self) -> bool:
        """Whether the file held all that was needed, and no more."""
        paths = [path for places in self._places.values() for path, _ in places]
        return bool(paths) and not self._has_new and paths == [self._paths[0]] * len(self._used)

    def _used_lines(self) -> Iterator[bytes]:
        """In an order of their own, so that the same work gives the same file."""
        places, unwritten = _places_in(self._paths), group_by(self._unwritten, _slot_in)
        for slot in sorted(places.keys() | unwritten.keys()):
            lines = (*_lines_at(places.get(slot, ())), *unwritten.get(slot, ()))
            by_key = {line.split(b" ", 2)[1].decode(): line for line in lines}
            yield from (by_key[key] for key in sorted(self._used.intersection(by_key)))


def _slot_in(line: bytes) -> bytes:
    return line[: line.find(b" ")]


def _places_in(paths: Iterable[Path]) -> dict[bytes, list[tuple[Path, int]]]:
    """By slot: the file of each line, and where in it the line starts."""
    places: dict[bytes, list[tuple[Path, int]]] = {}
    for path in filter(_is_plain_file, paths):
        with suppress(OSError), path.open("rb") as lines:
            start = 0
            for line in lines:
                if b" " in line[: SLOT_LETTERS + 1]:
                    places.setdefault(_slot_in(line), []).append((path, start))
                start += len(line)
    return places


def _lines_at(places: Iterable[tuple[Path, int]]) -> Iterator[bytes]:
    """Those that are whole. Another command may have replaced the file since."""
    for path, of_file in group_by(places, itemgetter(0)).items():
        with suppress(OSError), path.open("rb") as stream:
            for _, start in of_file:
                stream.seek(start)
                fields, _, checksum = (line := stream.readline().rstrip()).rpartition(b" ")
                if checksum == b"%08x" % binascii.crc32(fields) and len(line.split()) == 4 and line.isascii():
                    yield line + b"\n"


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
