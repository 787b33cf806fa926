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
from acdc_score.formats.sources import MOST_FILE_BYTES, MOST_ZIP_ENTRIES

_MOST_ALL_BYTES = 1 << 36
_MOST_READ_BYTES = 1 << 21


class _Bounded:
    """`tarfile` reads a long name or an extended header in one piece, whatever size it claims."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.seek, self.tell = stream.seek, stream.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _MOST_READ_BYTES:
            raise Refusal("too-large", "A header in the archive is past the limit of 2 MiB")
        return self._stream.read(size)


def copy_into_zip(archive: IO[bytes], copy: IO[bytes]) -> None:
    """Only regular files are copied: a link could lead anywhere."""
    is_gzipped = archive.read(2) == b"\x1f\x8b"
    archive.seek(0)
    stream = cast(IO[bytes], gzip.GzipFile(fileobj=archive)) if is_gzipped else archive
    try:
        with (
            tarfile.TarFile(fileobj=cast(IO[bytes], _Bounded(stream))) as tar,
            zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed,
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")  # a name that occurs twice is reported as a duplicate case
            for count, member in enumerate(tar, 1):
                if (
                    count > MOST_ZIP_ENTRIES
                    or member.size > MOST_FILE_BYTES
                    or member.offset > _MOST_ALL_BYTES
                ):
                    seen = (
                        f"The archive is past the limit of {MOST_ZIP_ENTRIES:,} entries, "
                        "1.1 GiB each and 64 GiB in all"
                    )
                    raise Refusal("too-large", seen, "Unpack it, and pass the folder.")
                if member.isfile() and member.name and (content := tar.extractfile(member)):
                    packed.compression = (
                        zipfile.ZIP_STORED if member.name.endswith(".gz") else zipfile.ZIP_DEFLATED
                    )
                    with packed.open(encodable(member.name)[:4096], "w") as target:
                        shutil.copyfileobj(content, target)
        # `tarfile` takes a damaged header for the end, and only the end verifies gzip's checksum.
        stream.seek(tar.offset)
        ending = stream.read(_MOST_READ_BYTES)
        if len(ending) < tarfile.BLOCKSIZE or any(ending):
            raise EOFError("it does not end as a tar does")
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, ValueError, RecursionError) as error:
        raise Refusal("unreadable-file", f"The archive is truncated, damaged or no tar: {error}") from None
