"""A folder, an archive or a single file, as a list of relative paths. A zip is read in place."""

import hashlib
import os
import posixpath
import stat
import struct
import tempfile
import weakref
import zipfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, cast

from acdc_score.core.findings import Problem, Refusal
from acdc_score.core.text import encodable, natural_order
from acdc_score.geometry.grids import Grid
from acdc_score.structs import Struct, field, replace

MOST_ZIP_ENTRIES = 100_000
MOST_FILE_BYTES = (1 << 30) + (1 << 27)  # the largest volume in double precision, and room for its header
TAR_ENDINGS = (".tar.gz", ".tgz", ".tar")
_MOST_DIRECTORY_BYTES = 1 << 26
_BLOCK_BYTES, _GZIP_END_BYTES = 1 << 20, 1 << 12
_LOCAL_HEADER = struct.Struct("<4s22xHH")


class Entry(Struct, frozen=True):
    """One file of a source. It can be sent to another process and opened there."""

    path: str  # relative, with `/`
    on_disk: str
    member: zipfile.ZipInfo | None = None
    format: str = ""  # its key in FORMATS, where its name does not tell
    series: "Grid | Problem | None" = None  # the images that it was drawn on, or why they give no grid
    patient_id: str = ""  # these four are DICOM's
    frame_of_reference: str = ""
    surface_m2: float | None = None  # of the body. It is never saved
    model: str = ""  # that drew it, with its version

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        # Opening a pipe or a device could wait for ever.
        if not stat.S_ISREG(os.stat(self.on_disk).st_mode):  # noqa: PTH116 - a Path costs more than the call
            raise Refusal("unreadable-file", "It is not a regular file")
        with open(self.on_disk, "rb") as stream:  # noqa: PTH123
            yield open_member(stream, self.member) if self.member else stream

    def digest(self, is_quick: bool = False) -> bytes:
        """Of its content. Raises `Refusal` or `OSError` if it cannot be read.

        A quick one trusts the checksum that gzip or zip has saved, and so reads next to nothing.
        """
        member, digest = self.member, hashlib.sha256()
        with (replace(self, member=None) if member else self).open() as stream:
            n_bytes = member.compress_size if member else os.fstat(stream.fileno()).st_size
            digest.update(repr((n_bytes, member and (member.CRC, member.file_size))).encode())
            if member:  # as it is stored, since inflating it could take any time
                open_member(stream, member)
                n_bytes = 0 if is_quick else n_bytes
            elif is_quick and self.path.lower().endswith(".gz"):
                n_bytes -= stream.seek(max(0, n_bytes - _GZIP_END_BYTES))
            if n_bytes > MOST_FILE_BYTES:
                raise Refusal("too-large", "It is larger than 1.1 GiB")
            while block := stream.read(min(n_bytes, _BLOCK_BYTES)):
                digest.update(block)
                n_bytes -= len(block)
        return digest.digest()

    def beside(self, name: str) -> "Entry | None":
        """The file of that name in the same folder, on disk or in the zip. None if there is none."""
        path = posixpath.join(posixpath.dirname(self.path), name)
        if self.member:
            return _members_by_path(self.on_disk, Path(self.on_disk).stat().st_mtime_ns).get(path)
        on_disk = os.path.join(os.path.dirname(self.on_disk), name)  # noqa: PTH118, PTH120 - a Path costs more
        return Entry(path, on_disk) if os.path.lexists(on_disk) else None


@lru_cache(maxsize=8)
def _members_by_path(archive: str, _modified_ns: int) -> dict[str, Entry]:
    """A zip's entries. The time of its last change only keeps the cache from going stale."""
    return {entry.path: entry for entry in _zip_entries(Path(archive))}


class Source(Struct, weakref=True):
    """The files of a folder or an archive, or one file, and what went wrong in listing them."""

    entries: list[Entry] = field(default_factory=list)  # a zip can hold one path twice
    problems: list[tuple[str, Problem]] = field(default_factory=list)  # with the path that each is about
    folder_name: str = ""  # of the folder that holds its files
    is_one_file: bool = False
    method: str | None = None  # of a run
    parts: list["Source"] = field(default_factory=list)  # merged into it, and kept for their temporary files

    @property
    def paths(self) -> list[str]:
        return [entry.path for entry in self.entries]

    def by_path(self) -> dict[str, Entry]:
        return {entry.path: entry for entry in self.entries}


def is_zip(path: Path) -> bool:
    """Whether the path is named as a zip, and is no folder."""
    return path.suffix.lower() == ".zip" and not path.is_dir()


def holds_files(path: Path) -> bool:
    """Whether the path is a folder, a zip or a tar."""
    return path.is_dir() or is_zip(path) or path.name.lower().endswith(TAR_ENDINGS)


def file_entry(path: Path) -> Entry:
    """The entry of a single file on disk."""
    return Entry(encodable(path.name), str(path))


def list_source(root: Path) -> Source:
    """Lists a folder, an archive or one file in natural order. Hidden files in the first two are left out."""
    absolute = Path(os.path.abspath(root))  # noqa: PTH100 - links stay as the user named them
    source = Source(is_one_file=not holds_files(root))
    source.folder_name = encodable(absolute.parent.name if source.is_one_file else absolute.name)
    if root.is_dir():
        _walk(root, source)
    elif not source.is_one_file:
        try:
            source.entries = _zip_entries(root if is_zip(root) else _as_zip(root, source))
        except Refusal as refusal:
            source.problems.append((encodable(root.name), refusal.problem))
    else:
        source.entries.append(file_entry(root))
    source.entries.sort(key=lambda entry: natural_order(entry.path))
    return source


def _as_zip(tar: Path, owner: Source) -> Path:
    """Copies a tar into a temporary zip, which is deleted along with `owner`."""
    from acdc_score.formats.tar import copy_into_zip

    descriptor, name = tempfile.mkstemp(".zip", "acdc-")
    weakref.finalize(owner, Path(name).unlink, missing_ok=True)
    with os.fdopen(descriptor, "wb") as copy, file_entry(tar).open() as archive:
        copy_into_zip(archive, copy, MOST_ZIP_ENTRIES, MOST_FILE_BYTES)
    return Path(name)


def _is_skipped(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _walk(root: Path, source: Source) -> None:
    """Adds a folder's files to `source`. A folder that is also linked to counts once, at its upper place."""
    visited = set()
    pending = deque([(str(root), "")])
    while pending:
        folder, prefix = pending.popleft()
        if (real := os.path.realpath(folder)) in visited:
            continue
        visited.add(real)
        try:
            with os.scandir(folder) as listing:
                children = sorted(listing, key=lambda child: (child.is_symlink(), child.name))
        except OSError as error:
            seen = "The folder cannot be listed: {cause}"
            problem = Problem("unreadable-file", seen, "Mend that.", cause=error.strerror)
            source.problems.append((prefix or ".", problem))
            continue
        for child in children:
            if _is_skipped(child.name):
                continue
            path = prefix + encodable(child.name)
            # `is_dir` needs no call to the system, but raises for a link that loops.
            if os.path.isdir(child) if child.is_symlink() else child.is_dir():  # noqa: PTH112
                pending.append((child.path, path + "/"))
            else:
                source.entries.append(Entry(path, child.path))


def zip_directory(stream: IO[bytes]) -> list[zipfile.ZipInfo]:
    """The members of a zip. Raises `Refusal` if its directory is damaged or past the limits."""
    try:
        return zipfile.ZipFile(cast(IO[bytes], _CountingDirectory(stream))).infolist()
    except (OSError, zipfile.BadZipFile, ValueError, NotImplementedError, struct.error) as error:
        seen = "The zip is truncated, damaged or no zip: {cause}"
        raise Refusal("unreadable-file", seen, cause=str(error)) from None


def _zip_entries(archive: Path) -> list[Entry]:
    try:
        with file_entry(archive).open() as stream:
            members = zip_directory(stream)
    except OSError as error:
        raise Refusal("unreadable-file", "The zip cannot be read: {cause}", cause=error.strerror) from None
    entries = []
    for member in members:
        name = member.filename.replace("\\", "/")
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if parts and not name.endswith("/") and not any(map(_is_skipped, parts)):
            entries.append(Entry("/".join(parts), str(archive), member))
    return entries


class _CountingDirectory:
    """Refuses a zip's directory as `zipfile` reads it, before an object is made for each of its entries."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.seek, self.tell = stream.seek, stream.tell

    def read(self, size: int = -1) -> bytes:
        block = self._stream.read(size) if size <= _MOST_DIRECTORY_BYTES else None
        if block is None or block.count(b"PK\x01\x02") > MOST_ZIP_ENTRIES:
            seen = "The zip's directory is past the limit of {limit:,} entries or 64 MiB"
            raise Refusal("too-large", seen, "Zip the label maps alone.", limit=MOST_ZIP_ENTRIES)
        return block


def open_member(archive: IO[bytes], member: zipfile.ZipInfo) -> IO[bytes]:
    """Opens a zip's member without reading the directory again, which would cost more than the member."""
    # `zipfile` can bound only these two methods while it inflates them.
    if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        seen = "The zip is encrypted, or compressed by another method than deflate"
        raise Refusal("unreadable-file", seen, "Unzip it, and pass the folder.")
    archive.seek(min(max(member.header_offset, 0), 1 << 62))
    signature, *lengths = _LOCAL_HEADER.unpack(archive.read(_LOCAL_HEADER.size).ljust(_LOCAL_HEADER.size))
    if signature != b"PK\x03\x04":
        raise Refusal("unreadable-file", "The zip is damaged at this entry")
    archive.seek(sum(lengths), os.SEEK_CUR)
    return cast(IO[bytes], zipfile.ZipExtFile(archive, "r", member))


class FilePart(Struct, frozen=True):
    """One file of a label map, which may hold just one slice or one structure of it."""

    entry: Entry
    slice: int | None = None
    structure: str = ""
