"""The values of a DICOM file's elements, or a refusal that names the tag."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from pydicom import Dataset
from pydicom.tag import Tag

from acdc_score.arrays import Floats
from acdc_score.core.findings import Refusal
from acdc_score.core.patients import MOST_HEIGHT_M, body_surface_m2, is_a_body

_OF_BAD_VALUES = ValueError | TypeError | AttributeError | IndexError | OverflowError
EXPORT_AGAIN = "Export it again."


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
