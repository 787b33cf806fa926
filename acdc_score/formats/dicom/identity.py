"""What a SEG or an RTSTRUCT says of its case."""

import re
from contextlib import suppress
from typing import NamedTuple

from pydicom import Dataset
from pydicom.multival import MultiValue

from acdc_score.core.findings import Refusal
from acdc_score.formats.dicom.elements import surface_m2_of, text
from acdc_score.formats.dicom.files import read_dataset, refusing_bad_dicom
from acdc_score.formats.dicom.seg import referenced_images
from acdc_score.formats.readers import SEG
from acdc_score.formats.sources import Entry

_FRAMES, _REGIONS = 0x52000000, 0x30060010  # the tags at which the bulk of a SEG and of an RTSTRUCT starts
_DESCRIPTIONS = (
    "SeriesDescription",
    "ContentLabel",
    "ContentDescription",
    "StructureSetLabel",
    "StructureSetName",
)
_MOST_MODEL_LETTERS = 120
_NO_NAME = re.compile("anon.*|patient|subject|case|unknown|none|test|name|seg.*|data|ref.*|run")


class Identity(NamedTuple):
    """What tells the patient and the phase of a SEG or an RTSTRUCT."""

    patient_id: str = ""
    descriptions: tuple[str, ...] = ()
    images: frozenset[str] = frozenset()  # that a SEG refers to
    private: tuple[str, ...] = ()  # the words of the name, and the birth date: no shown path may have them
    frame_of_reference: str = ""
    surface_m2: float | None = None
    model: str = ""


def identity_of(entry: Entry) -> Identity:
    """Reads the head of a file. A damaged one gives a blank identity, and is refused when it is loaded."""
    with suppress(Refusal), refusing_bad_dicom():
        dataset = read_dataset(entry, _FRAMES if entry.format == SEG else _REGIONS)
        patient_id, name = text(dataset, "PatientID"), text(dataset, "PatientName")
        # A name with a digit in it is a pseudonym.
        words = [] if re.search("[0-9]", name) else re.findall(r"[^\W\d_]{3,}", name.casefold())
        words += re.findall("^[12][0-9]{7}", text(dataset, "PatientBirthDate"))
        shown = patient_id.casefold()
        private = tuple(word for word in words if word not in shown and not _NO_NAME.fullmatch(word))
        descriptions = tuple(text(dataset, keyword) for keyword in _DESCRIPTIONS)
        images = frozenset(referenced_images(dataset))
        frame_of_reference = text(dataset, "FrameOfReferenceUID")
        return Identity(
            patient_id,
            descriptions,
            images,
            private,
            frame_of_reference,
            surface_m2_of(dataset),
            _model_in(dataset),
        )
    return Identity()


def _model_in(dataset: Dataset) -> str:
    """The algorithms of its segments, and the program that wrote it. A manual segment may name a person."""

    def words(item: Dataset, *keywords: str) -> str:
        values = (item.get(keyword) or "" for keyword in keywords)
        return " ".join(
            " ".join(map(str, each if isinstance(each, MultiValue) else [each])) for each in values
        )

    algorithms = []
    for segment in dataset.get("SegmentSequence") or ():
        if text(segment, "SegmentAlgorithmType") != "MANUAL":
            described = segment.get("SegmentationAlgorithmIdentificationSequence") or ()
            versions = [words(item, "AlgorithmName", "AlgorithmVersion") for item in described]
            algorithms += versions or [words(segment, "SegmentAlgorithmName")]
    program = words(dataset, "Manufacturer", "ManufacturerModelName", "SoftwareVersions")
    parts = ", ".join(dict.fromkeys(filter(str.strip, algorithms))), program
    return ", written by ".join(
        " ".join(part.split())[:_MOST_MODEL_LETTERS] for part in parts if part.strip()
    )
