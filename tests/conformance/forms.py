"""Every form that a cohort can be saved in. A writer takes a folder, and label maps by subject and phase."""

from collections.abc import Callable
from typing import NamedTuple

import dicom_inputs as dicom
import nibabel as nib
import numpy as np
import pandas as pd
import SimpleITK as sitk
from conformance.cohort import ORIGIN_MM, SPACING_MM, VOXEL_ML
from helpers import LABELS
from PIL import Image

AFFINE = np.diag([-1.0, -1, 1, 1]) @ nib.affines.from_matvec(np.diag(SPACING_MM), ORIGIN_MM)


def per_case(write):
    """A writer from one that saves a single map, given its path without an ending."""

    def write_all(folder, maps):
        for (subject, phase), labels in maps.items():
            write(folder / f"{subject}_{phase}", labels)

    return write_all


def nifti(stem, labels):
    nib.save(nib.Nifti1Image(labels, AFFINE), f"{stem}.nii.gz")


def nrrd(stem, labels):
    image = sitk.GetImageFromArray(labels.T)
    image.SetSpacing(SPACING_MM)
    image.SetOrigin(ORIGIN_MM)
    sitk.WriteImage(image, f"{stem}.nrrd", useCompression=True)


def array(stem, labels):
    np.savez_compressed(f"{stem}.npz", seg=labels.T, spacing=SPACING_MM[::-1])


def slices(stem, labels):
    for number in range(labels.shape[2]):
        Image.fromarray(labels[:, :, number].T).save(f"{stem}_slice_{number}.png")


def probabilities(stem, labels):
    nifti(stem, np.where(labels[..., None] == np.arange(4), np.float32(0.7), np.float32(0.1)))


def _images(stem, labels):
    return dicom.series(labels.shape, SPACING_MM, stem.name.partition("_")[0], origin=ORIGIN_MM)


def seg(stem, labels):
    dicom.write(dicom.seg(labels, _images(stem, labels)), f"{stem}.dcm")


def rtstruct(stem, labels):
    images = _images(stem, labels)
    dicom.write_all(images, stem / "images")
    dicom.write(dicom.contours_of(labels, images), stem / f"{stem.name}.dcm")


def cines(folder, maps):
    """Each has ED, ES and ED again, several times over so that its frames are no channels."""
    for subject in {subject for subject, _ in maps}:
        frames = [maps[subject, phase] for phase in ("ED", "ED", "ES", "ES", "ED", "ED")]
        (folder / subject).mkdir()
        (folder / subject / "Info.cfg").write_text("ED: 1\nES: 3\n")
        nifti(folder / subject / f"{subject}_gt", np.stack(frames, axis=-1))


def views(folder, maps):
    for (subject, phase), labels in maps.items():
        nifti(folder / f"{subject}_SA_{phase}", labels)
        nifti(folder / f"{subject}_LA_{phase}", labels[:, :, 3:4])


def table(folder, maps):
    rows = {}
    for (subject, phase), labels in maps.items():
        for name, value in LABELS.items():
            rows.setdefault(subject, {})[f"{name} {phase}V (ml)"] = (labels == value).sum() * VOXEL_ML
    pd.DataFrame(rows).T.rename_axis("Patient").to_csv(folder / "volumes.csv")


class Form(NamedTuple):
    write: Callable
    has_position: bool = True  # in the patient
    needs_position: bool = False  # of the other side
    is_cropped: bool = False  # so as a reference it needs the position of the run
    has_spacing: bool = True
    holds_both_phases: bool = False  # in one file
    file: str = ""  # that is passed in place of the folder


FORMS = {
    "nifti": Form(per_case(nifti)),
    "cines": Form(cines, holds_both_phases=True),
    "nrrd": Form(per_case(nrrd)),
    "arrays": Form(per_case(array), has_position=False),
    "slices": Form(per_case(slices), has_position=False, has_spacing=False),
    "probabilities": Form(per_case(probabilities)),
    "seg": Form(per_case(seg), needs_position=True, is_cropped=True),
    "rtstruct": Form(per_case(rtstruct), needs_position=True),
    "views": Form(views),
    "table": Form(table, file="volumes.csv"),
}
