"""What a SEG or an RTSTRUCT says of its case."""

import re
from contextlib import suppress
from typing import NamedTuple

from acdc_score.core.findings import Refusal
from acdc_score.formats.dicom.files import read_dataset, refusing_bad_dicom, text
from acdc_score.formats.dicom.seg import referenced_images
from acdc_score.formats.readers import SEG
from acdc_score.formats.sources import Entry

_FRAMES, _REGIONS = 0x52000000, 0x30060010  # where the bulk of each starts
_DESCRIPTIONS = (
    "SeriesDescription",
    "ContentLabel",
    "ContentDescription",
    "StructureSetLabel",
    "StructureSetName",
)
_NO_NAME = re.compile("anon.*|patient|subject|case|unknown|none|test|name|seg.*|data|ref.*|run")


class Identity(NamedTuple):
    patient_id: str = ""
    descriptions: tuple[str, ...] = ()
    images: frozenset[str] = frozenset()  # that a SEG refers to
    private: tuple[str, ...] = ()  # words that no path may show


def identity_of(entry: Entry) -> Identity:
    """Blank for a damaged file, whose fault is told when it is read."""
    with suppress(Refusal), refusing_bad_dicom():
        dataset = read_dataset(entry, _FRAMES if entry.format == SEG else _REGIONS)
        patient_id, name = text(dataset, "PatientID"), text(dataset, "PatientName")
        # A name with a digit in it is a pseudonym.
        words = [] if re.search("[0-9]", name) else re.findall(r"[^\W\d_]{3,}", name.casefold())
        words += re.findall("^[12][0-9]{7}", text(dataset, "PatientBirthDate"))
        return Identity(
            patient_id,
            tuple(text(dataset, keyword) for keyword in _DESCRIPTIONS),
            frozenset(referenced_images(dataset)),
            tuple(
                word for word in words if word not in patient_id.casefold() and not _NO_NAME.fullmatch(word)
            ),
        )
    return Identity()
