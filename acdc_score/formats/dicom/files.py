"""Opens a DICOM file within limits.

pydicom's own words are never passed on: they may quote a person's details.
"""

import io
import logging
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import read_partial
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from acdc_score.arrays import Floats
from acdc_score.core.findings import Refusal
from acdc_score.formats.bounded import refusing_damage, seekable
from acdc_score.formats.sources import Entry

MOST_BYTES = 1 << 29
PIXELS = 0x7FE00008  # the first tag that holds any
_DEFLATED = b"1.2.840.10008.1.2.1.99"
_META_START = 144

logging.getLogger("pydicom").propagate = False


@contextmanager
def refusing_bad_dicom() -> Iterator[None]:
    """pydicom parses an element only when it is asked for, so this must surround all use of a data set."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            yield
        except (Refusal, MemoryError):
            raise
        except Exception:
            raise Refusal(
                "unreadable-file",
                "It is truncated, damaged or no DICOM, or lacks what the standard requires of it",
                "Export it again.",
            ) from None


def read_dataset(entry: Entry, before: int = 1 << 32) -> Dataset:
    """Up to the tag `before`."""
    with refusing_damage(), seekable(entry) as stream:
        start, size_bytes = stream.read(1024), stream.seek(0, io.SEEK_END)
        if size_bytes > MOST_BYTES or (_DEFLATED in start and _inflates_too_far(stream, start)):
            raise Refusal(
                "too-large", f"It is larger than the limit of {MOST_BYTES >> 20} MiB for a DICOM file"
            )
        stream.seek(0)
        source: Any = stream
        dataset = read_partial(source, lambda tag, _vr, _length: int(tag) >= before, force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = (
            ImplicitVRLittleEndian if dataset.original_encoding[0] else ExplicitVRLittleEndian
        )
    return dataset


def _inflates_too_far(stream: Any, start: bytes) -> bool:
    """pydicom would inflate it in one piece."""
    stream.seek(_META_START + int.from_bytes(start[_META_START - 4 : _META_START], "little"))
    inflater, n_bytes = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while n_bytes <= MOST_BYTES and not inflater.eof and (stored := stream.read(1 << 14)):
        n_bytes += len(inflater.decompress(stored))
    return n_bytes > MOST_BYTES


def numbers(item: Dataset, keyword: str) -> Floats:
    """A decimal string's values, or none. From its bytes, as pydicom makes an object of each number."""
    element = item.get_item(keyword)
    value = None if element is None else element.value
    if isinstance(value, bytes):
        value = value.strip(b" \0").split(b"\\") if value.strip(b" \0") else None
    return np.array([] if value in (None, "") else value, np.float64).ravel()


def text(item: Dataset, keyword: str) -> str:
    element = item.get_item(keyword) if keyword.endswith("UID") else None
    if element is not None and isinstance(element.value, bytes):  # pydicom would check its form, slowly
        return element.value.decode("latin-1").strip(" \0")
    return str(item.get(keyword) or "").strip()


def pixels_of(dataset: Dataset, index: int | None = None) -> NDArray[Any]:
    """[frame, row, column]: of all frames, or of one."""
    from pydicom.pixels.utils import pixel_array

    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        return pixel_array(dataset, index=index).reshape(-1, dataset.Rows, dataset.Columns)
    except MemoryError:
        raise
    except Exception:
        if syntax.is_transfer_syntax and not syntax.is_compressed:
            raise Refusal(
                "unreadable-file", "Its pixels are missing or cut short", "Export it again."
            ) from None
        raise Refusal(
            "unreadable-file",
            "Its pixels are compressed as "
            f"{syntax.name if syntax.is_transfer_syntax else 'something unknown'}, and cannot be decoded",
            "Export it uncompressed. If it is whole, a decoder may help: pip install pylibjpeg[all].",
        ) from None
