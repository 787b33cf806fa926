"""A tar has no directory and may be one gzip stream, so it is copied once into a zip, to be read in place."""

import gzip
import shutil
import tarfile
import warnings
import zipfile
import zlib
from typing import IO, cast

from acdc_score.core.findings import Refusal
from acdc_score.core.text import encodable

_MOST_ALL_BYTES = 1 << 36
_MOST_READ_BYTES = 1 << 21
_TOO_LARGE = "The archive is past the limit of {limit:,} entries, 1.1 GiB each and 64 GiB in all"
_UNPACK = "Unpack it, and pass the folder."


class _Bounded:
    """Gives no more than is allowed: `tarfile` takes a long name or an extended header whatever its size."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.left_bytes = stream, _MOST_READ_BYTES
        self.seek, self.tell = stream.seek, stream.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self.left_bytes:
            raise Refusal("too-large", "A header in the archive is past the limit of 2 MiB")
        self.left_bytes -= size
        return self._stream.read(size)


def copy_into_zip(archive: IO[bytes], copy: IO[bytes], most_entries: int, most_file_bytes: int) -> None:
    """Copies the regular files of a tar into a zip. Links are left out, as they could lead anywhere."""
    is_gzipped = archive.read(2) == b"\x1f\x8b"
    archive.seek(0)
    stream = cast(IO[bytes], gzip.GzipFile(fileobj=archive)) if is_gzipped else archive
    try:
        with (
            tarfile.TarFile(fileobj=cast(IO[bytes], bounded := _Bounded(stream))) as tar,
            zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed,
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")  # a name that occurs twice is reported as a duplicate case
            for count, member in enumerate(iter(tar.next, None), 1):
                if count > most_entries or member.size > most_file_bytes or member.offset > _MOST_ALL_BYTES:
                    raise Refusal("too-large", _TOO_LARGE, _UNPACK, limit=most_entries)
                if member.isfile() and member.name and (content := tar.extractfile(member)):
                    is_packed = member.name.endswith(".gz")
                    bounded.left_bytes = member.size
                    packed.compression = zipfile.ZIP_STORED if is_packed else zipfile.ZIP_DEFLATED
                    with packed.open(encodable(member.name)[:4096], "w") as target:
                        shutil.copyfileobj(content, target)
                bounded.left_bytes = _MOST_READ_BYTES  # for the next one's headers
                vars(tar).update(members=[], pax_headers={})  # or `tarfile` would keep every header
        # `tarfile` takes a damaged header for the end, and only the end verifies gzip's checksum.
        stream.seek(tar.offset)
        ending = stream.read(_MOST_READ_BYTES)
        if len(ending) < tarfile.BLOCKSIZE or any(ending):
            raise EOFError("it does not end as a tar does")
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, ValueError, RecursionError) as error:
        seen = "The archive is truncated, damaged or no tar: {cause}"
        raise Refusal("unreadable-file", seen, cause=str(error)) from None
