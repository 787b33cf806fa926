"""Opens a DICOM file within limits.

pydicom's own words are never passed on: they may quote a person's details.
"""

import io
import logging
import traceback
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.datadict import tag_for_keyword
from pydicom.dataelem import RawDataElement
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import read_partial
from pydicom.tag import Tag
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from acdc_score.arrays import Floats
from acdc_score.core.findings import Refusal
from acdc_score.core.patients import MOST_HEIGHT_M, body_surface_m2, is_a_body
from acdc_score.formats.bounded import refusing_damage, seekable
from acdc_score.formats.sources import Entry

MOST_BYTES = 1 << 29
PIXELS = 0x7FE00008  # the first tag that holds any
_DEFLATED = b"1.2.840.10008.1.2.1.99"
_META_START, _UNDEFINED = 144, 0xFFFFFFFF
_OF_BAD_VALUES = ValueError | TypeError | AttributeError | IndexError | OverflowError
EXPORT_AGAIN = "Export it again."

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


def numbers(item: Dataset, keyword: str) -> Floats:
    """The values of a decimal string, if any. They are read from its bytes, as pydicom's objects are slow."""
    element = item.get_item(keyword)
    value = None if element is None else element.value
    if isinstance(value, bytes):
        value = value.strip(b" \0").split(b"\\") if value.strip(b" \0") else None
    try:
        return np.array([] if value in (None, "") else value, np.float64).ravel()
    except ValueError:
        raise bad_element(keyword, "holds no numbers") from None


def text(item: Dataset, keyword: str) -> str:
    """An element's value as trimmed text. It is empty if the element is absent."""
    element = item.get_item(keyword) if keyword.endswith("UID") else None
    if element is not None and isinstance(element.value, bytes):  # pydicom would check its form, slowly
        return element.value.decode("latin-1").strip(" \0")
    return str(item.get(keyword) or "").strip()


def surface_m2_of(dataset: Dataset) -> float | None:
    """The patient's body surface, unless height and weight are missing or fit no person."""
    with suppress(Refusal, ValueError):
        (size,), (weight_kg,) = (
            numbers(dataset, keyword).tolist() for keyword in ("PatientSize", "PatientWeight")
        )
        height_cm = size * 100 if size <= MOST_HEIGHT_M else size  # some scanners write centimetres
        return body_surface_m2(height_cm, weight_kg) if is_a_body(height_cm, weight_kg) else None
    return None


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


def integer(item: Dataset, keyword: str) -> int:
    """The value of an element that the standard requires. Raises `Refusal`."""
    if not isinstance(value := item.get(keyword), int):
        raise bad_element(keyword, "is missing" if value is None else "is no whole number")
    return int(value)


def bad_element(keyword: str, fault: str) -> Refusal:
    """The refusal that names an element and its tag."""
    seen = "Its {keyword} {tag} " + fault
    return Refusal("unreadable-file", seen, EXPORT_AGAIN, keyword=keyword, tag=str(Tag(keyword)))


def images_named(references: Iterable[Dataset]) -> frozenset[str]:
    """The UID of each image that is referred to, or `UID#N` for its frame N."""
    return frozenset(
        text(item, "ReferencedSOPInstanceUID") + frame
        for item in references
        for frame in [f"#{number:.0f}" for number in numbers(item, "ReferencedFrameNumber")] or [""]
    )
