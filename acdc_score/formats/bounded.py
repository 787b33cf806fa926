"""Reading that is bounded by what a header calls for, however far a stream would inflate."""

import io
import math
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from acdc_score.core.findings import Refusal
from acdc_score.formats.sources import MOST_FILE_BYTES, Entry
from acdc_score.geometry.grids import Grid

MOST_VOXELS = 1 << 27
MOST_STREAMED_VOXELS = 1 << 30  # of a series that is read frame by frame
ALLOWANCE_BYTES = 1 << 20
GZIP_START = b"\x1f\x8b"
_GZIP_WINDOW_BITS = 31
_STEP_BYTES, _STORED_STEP_BYTES = 1 << 22, 1 << 16
_CORRUPTIONS: tuple[Any, ...] = (zlib_ng.error, zlib.error, zipfile.BadZipFile)


class Metered(io.RawIOBase):
    """A stream that refuses to give more stored bytes than have been allowed.

    Bounding the inflated bytes is not enough: gzip can consume input for ever without giving any.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._left_bytes = 2 * ALLOWANCE_BYTES

    def allow(self, inflated_bytes: int) -> None:
        """Allows the stored bytes that data of this size can take, even if compression made it grow."""
        self._left_bytes += inflated_bytes + inflated_bytes // 4

    @property
    def has_room(self) -> bool:
        return self._left_bytes >= 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(buffer)  # type: ignore[attr-defined]
        self._left_bytes -= count
        if not self.has_room:
            raise _surplus()
        return count


class OpenFile(NamedTuple):
    """What a format's reader is given. The reader tells the meter how many bytes the header calls for."""

    stream: IO[bytes]
    meter: Metered
    entry: Entry
    array: str | None = None  # which to read, of a file that holds several
    grid: Grid | None = None  # the reference's, for contours and frames that are placed by position


class _Gunzipped(io.RawIOBase):
    """Inflates a gzip stream. As gzip does, it ignores what follows the last member, such as a newline."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._pending = stream, b""
        self._member = zlib_ng.decompressobj(wbits=_GZIP_WINDOW_BITS)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            if self._member.eof:
                self._pending = self._member.unused_data + self._stream.read(len(GZIP_START))
                if not self._pending.startswith(GZIP_START):
                    return 0
                self._member = zlib_ng.decompressobj(wbits=_GZIP_WINDOW_BITS)
            stored = self._pending or self._stream.read(_STORED_STEP_BYTES)
            data = self._member.decompress(stored, min(len(buffer), _STEP_BYTES))
            self._pending = self._member.unconsumed_tail
            if data:
                buffer[: len(data)] = data
                return len(data)
            if not stored and not self._member.eof:
                raise EOFError


def gunzipped(stream: IO[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Gunzipped(stream))


def require_size(shape: Sequence[int], most_voxels: int = MOST_VOXELS) -> None:
    """Refuses a shape from a header that has no voxels or too many, before memory is taken for them."""
    if not shape:
        raise Refusal("unreadable-file", "Its header is damaged: it gives the shape none")
    if min(shape) < 1:
        seen = "Its header is damaged: it gives the shape {shape:size}"
        raise Refusal("unreadable-file", seen, shape=shape)
    if math.prod(shape) > most_voxels:
        seen = "Its header claims {shape:size} voxels; the limit is {limit:,} in all"
        raise Refusal("too-large", seen, shape=shape, limit=most_voxels)


def read_next(
    stream: IO[bytes], size_bytes: int, done_bytes: int = 0, all_bytes: int = 0
) -> NDArray[np.uint8]:
    """Reads exactly `size_bytes`, or refuses the file as truncated.

    If this is one part of a longer read, `done_bytes` of `all_bytes` came before it. The message counts them.
    """
    data = np.empty(size_bytes, np.uint8)
    done = 0
    while done < size_bytes:
        count = stream.readinto(data.data[done : done + _STEP_BYTES])  # type: ignore[attr-defined]
        if not count:
            raise _truncated(done_bytes + done, all_bytes or size_bytes)
        done += count
    return data


def require_end(stream: IO[bytes]) -> None:
    """Reads to the end, where gzip verifies its checksum, and refuses more than 1 MiB of surplus."""
    if stream.read(1) and len(stream.read(ALLOWANCE_BYTES)) == ALLOWANCE_BYTES:
        raise _surplus()


def read_to_end(stream: IO[bytes], size_bytes: int) -> NDArray[np.uint8]:
    data = read_next(stream, size_bytes)
    require_end(stream)
    return data


@contextmanager
def seekable(entry: Entry) -> Iterator[IO[bytes]]:
    """Opens a file for a format that jumps about. A zip's member seeks slowly, so it is copied first."""
    with entry.open() as stream:
        if entry.member is None:
            yield stream
            return
        if entry.member.file_size > MOST_FILE_BYTES:
            raise Refusal("too-large", "It is larger than the limit of 1.1 GiB for a file in an archive")
        with tempfile.SpooledTemporaryFile(1 << 25) as copy:
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            yield copy


def inflate_zlib(stream: IO[bytes], size_bytes: int) -> bytes:
    """Inflates the rest of the stream, which must hold `size_bytes` and at most 1 MiB more."""
    inflater = zlib.decompressobj(wbits=47)  # with either wrapper, as MetaImage allows
    data = inflater.decompress(stream.read(), size_bytes + ALLOWANCE_BYTES)
    if len(data) == size_bytes + ALLOWANCE_BYTES:
        raise _surplus()
    if len(data) < size_bytes or not inflater.eof:
        raise _truncated(len(data), size_bytes)
    return data[:size_bytes]


def _truncated(held_bytes: int, needed_bytes: int) -> Refusal:
    seen = "It is truncated: it ends after {held:,} of the {needed:,} bytes that its header calls for"
    return Refusal("unreadable-file", seen, held=held_bytes, needed=needed_bytes)


def _surplus() -> Refusal:
    return Refusal("too-large", "It holds over 1 MiB more data than its header calls for")


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Turns what the file system and the decompressors raise into a refusal that says which it was."""
    try:
        yield
    except EOFError:
        raise Refusal("unreadable-file", "It is truncated: the compressed data ends too early") from None
    except _CORRUPTIONS as error:
        seen = "It is corrupt, with a bad checksum or bad data ({cause})"
        raise Refusal("unreadable-file", seen, cause=str(error)) from None
    except FileNotFoundError:
        raise Refusal("unreadable-file", "It is a broken link, or was removed during the run") from None
    except OSError as error:
        cause = error.strerror or str(error)
        raise Refusal("unreadable-file", "It cannot be read: {cause}", cause=cause) from None
