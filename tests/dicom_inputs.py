"""Writes the synthetic fixtures as DICOM: SEG by highdicom, and contours by hand."""

import warnings
from pathlib import Path

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.sr.coding import Code
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, RTStructureSetStorage, generate_uid

NAMES = {1: "Right ventricle", 2: "Myocardium", 3: "Left ventricle"}
PERSON, BORN = "Lovelace^Augusta", "19511210"
AXIAL = np.eye(3)


def _dataset(sop_class, patient_id, **fields):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    common = {"PatientName": PERSON, "PatientID": patient_id, "PatientBirthDate": BORN, "PatientSex": "F"}
    common |= dict.fromkeys(("StudyID", "AccessionNumber", "ReferringPhysicianName"), "")
    common |= {
        "StudyDate": "20240101",
        "StudyTime": "120000",
        "SOPClassUID": sop_class,
        "SOPInstanceUID": generate_uid(),
    }
    for keyword, value in (common | fields).items():
        setattr(dataset, keyword, value)
    return dataset


def write(dataset, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return Path(path)


def digits(values):
    return [f"{value:.9g}" for value in np.ravel(values)]


def series(shape, spacing, patient_id="P1", axes=AXIAL, origin=(0, 0, 0), levels=None, pixels=None, **fields):
    """An image per slice. `axes` has a column per array axis, in DICOM's own space."""
    shared = {
        name: generate_uid() for name in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")
    }
    pixels = np.zeros(shape) if pixels is None else pixels
    return [
        _dataset(
            MRImageStorage,
            patient_id,
            **shared | {"InstanceNumber": at + 1} | fields,
            Modality="MR",
            ImagePositionPatient=digits(origin + axes[:, 2] * spacing[2] * level),
            ImageOrientationPatient=digits(axes.T[:2]),
            PixelSpacing=digits(spacing[1::-1]),
            SliceThickness=f"{spacing[2]:g}",
            Rows=shape[1],
            Columns=shape[0],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=16,
            BitsStored=16,
            HighBit=15,
            PixelRepresentation=0,
            PixelData=pixels[:, :, at].T.astype("<u2").tobytes(),
        )
        for at, level in enumerate(range(shape[2]) if levels is None else levels)
    ]


def write_all(images, folder):
    for at, image in enumerate(images):
        write(image, f"{folder}/IM{at:04d}")


def seg(labels, images, kind="BINARY", names=NAMES, meanings=None, **options):
    """`labels` is x, y, z, or has a last axis of segments."""
    tissue = Code("85756007", "SCT", "Tissue")
    described = [
        hd.seg.SegmentDescription(
            number, name, tissue, Code(str(number), "99X", meanings[number]) if meanings else tissue, "MANUAL"
        )
        for number, name in names.items()
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        frames = np.ascontiguousarray(labels.T if labels.ndim == 3 else labels.transpose(2, 1, 0, 3))
        return hd.seg.Segmentation(
            images,
            frames,
            kind,
            described,
            generate_uid(),
            1,
            generate_uid(),
            1,
            "m",
            "m",
            "1",
            "1",
            **options,
        )


def rtstruct(regions, images, **fields):
    """`regions` holds, by name, polygons as (slice, points in pixels)."""
    first = images[0]
    steps = (
        np.reshape(first.ImageOrientationPatient, (2, 3)).astype(float)
        * np.array(first.PixelSpacing[::-1], float)[:, None]
    )
    origin, step = (
        np.array(first.ImagePositionPatient, float),
        np.subtract(images[1].ImagePositionPatient, first.ImagePositionPatient),
    )

    def item(**values):
        made = Dataset()
        made.update(values)
        return made

    def contour(level, points):
        in_mm = origin + np.array(points, float) @ steps + level * step.astype(float)
        return item(
            ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(points), ContourData=digits(in_mm)
        )

    numbered = list(enumerate(regions, 1))
    return _dataset(
        RTStructureSetStorage,
        first.PatientID,
        Modality="RTSTRUCT",
        StructureSetROISequence=[item(ROINumber=number, ROIName=name) for number, name in numbered],
        ROIContourSequence=[
            item(ReferencedROINumber=number, ContourSequence=[contour(*each) for each in regions[name]])
            for number, name in numbered
        ],
        RTROIObservationsSequence=[item(ReferencedROINumber=number) for number, _ in numbered],
        **fields,
    )


def outlines(mask):
    """Halfway between the pixels inside and outside, by scikit-image."""
    from skimage.measure import find_contours

    return [
        (level, points[:-1] - 1)
        for level in range(mask.shape[2])
        for points in find_contours(np.pad(mask[:, :, level], 1).astype(float), 0.5)
    ]


def contours_of(labels, images, **fields):
    return rtstruct({name: outlines(labels == value) for value, name in NAMES.items()}, images, **fields)


def rectangle(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]
