"""Opens a DICOM file within limits.

pydicom's own words are never passed on: they may quote a person's details.
"""

import io
import logging
import traceback
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.datadict import tag_for_keyword
from pydicom.dataelem import RawDataElement
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import read_partial
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from acdc_score.core.findings import Refusal
from acdc_score.formats.bounded import refusing_damage, seekable
from acdc_score.formats.dicom.elements import _OF_BAD_VALUES, EXPORT_AGAIN, bad_element
from acdc_score.formats.sources import Entry

MOST_BYTES = 1 << 29
PIXELS = 0x7FE00008  # the first tag that holds any
_DEFLATED = b"1.2.840.10008.1.2.1.99"
_META_START, _UNDEFINED = 144, 0xFFFFFFFF

logging.getLogger("pydicom").propagate = False


@contextmanager
def refusing_bad_dicom() -> Iterator[None]:
    """Turns a file's faults into a `Refusal`.

    It must surround all use of a data set, as pydicom parses lazily.
    """
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            yield
        except (Refusal, MemoryError):
            raise
        except Exception as error:
            if isinstance(error, AttributeError) and tag_for_keyword(error.name or ""):
                raise bad_element(str(error.name), "is missing") from None
            modules = (frame.f_globals["__name__"] for frame, _ in traceback.walk_tb(error.__traceback__))
            if any(module.startswith("pydicom") for module in modules):
                raise Refusal(
                    "unreadable-file", "It is truncated, damaged or no DICOM", EXPORT_AGAIN
                ) from None
            if isinstance(error, _OF_BAD_VALUES):
                seen = "One of its elements has another type or size than the standard gives it"
                raise Refusal("unreadable-file", seen, EXPORT_AGAIN) from None
            raise


def read_dataset(entry: Entry, before: int = 1 << 32) -> Dataset:
    """Reads a file's elements, up to the tag `before`."""
    with refusing_damage(), seekable(entry) as stream:
        start, size_bytes = stream.read(1024), stream.seek(0, io.SEEK_END)
        if size_bytes > MOST_BYTES or (_DEFLATED in start and _inflates_too_far(stream, start)):
            seen = "It is larger than the limit of {limit_mib} MiB for a DICOM file"
            raise Refusal("too-large", seen, limit_mib=MOST_BYTES >> 20)
        stream.seek(0)
        source: Any = stream
        dataset = read_partial(source, lambda tag, _vr, _length: int(tag) >= before, force=True)
    # pydicom takes what there is of the last element. Pixels that are cut short have their own message.
    last = dataset.get_item(max(dataset.keys())) if dataset else None
    if (
        isinstance(last, RawDataElement)
        and last.tag < PIXELS
        and len(last.value or b"") < last.length < _UNDEFINED
    ):
        raise Refusal("unreadable-file", "It is truncated, damaged or no DICOM", EXPORT_AGAIN)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        dataset.file_meta = FileMetaDataset()
        syntax = ImplicitVRLittleEndian if dataset.original_encoding[0] else ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def _inflates_too_far(stream: Any, start: bytes) -> bool:
    """Whether a deflated file is past the limit. pydicom would inflate it in one piece."""
    stream.seek(_META_START + int.from_bytes(start[_META_START - 4 : _META_START], "little"))
    inflater, n_bytes = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while n_bytes <= MOST_BYTES and not inflater.eof and (stored := stream.read(1 << 14)):
        n_bytes += len(inflater.decompress(stored))
    return n_bytes > MOST_BYTES


def pixels_of(dataset: Dataset, index: int | None = None) -> NDArray[Any]:
    """The pixels as [frame, row, column]: of all frames, or of the one at `index`."""
    from pydicom.pixels.utils import pixel_array

    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        return pixel_array(dataset, index=index).reshape(-1, dataset.Rows, dataset.Columns)
    except MemoryError:
        raise
    except Exception:
        if syntax.is_transfer_syntax and not syntax.is_compressed:
            raise Refusal("unreadable-file", "Its pixels are missing or cut short", EXPORT_AGAIN) from None
        raise Refusal(
            "unreadable-file",
            "Its pixels are compressed as {compression}, and cannot be decoded",
            "Export it uncompressed. If it is whole, a decoder may help: pip install pylibjpeg[all].",
            compression=syntax.name if syntax.is_transfer_syntax else "something unknown",
        ) from None
