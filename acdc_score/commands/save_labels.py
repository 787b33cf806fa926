"""Saves an array of labels on the grid of an image."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from acdc_score.arrays import Codes
from acdc_score.core.findings import Refusal
from acdc_score.errors import UsageError
from acdc_score.formats.images.nifti_writing import nifti_bytes
from acdc_score.formats.readers import read_volume, volume_extension
from acdc_score.formats.sources import file_entry
from acdc_score.geometry.grids import spatial_shape
from acdc_score.loading.label_values import whole_numbers
from acdc_score.loading.orientation import shape_mismatch
from acdc_score.pairing.arguments import existing
from acdc_score.store.outputs import write_file


def write_like(array: ArrayLike, path: Path, like: Path) -> None:
    """Saves an array of labels as NIfTI, with the header of the image at `like`. Raises `UsageError`."""
    extension = volume_extension(path.name)
    if extension not in (".nii", ".nii.gz"):
        raise UsageError(f"Labels are saved as .nii.gz or .nii; got {path.name}.")
    if path.exists() and path.samefile(existing(like)):
        raise UsageError(f"{path} is the image that gives the header, so it is not overwritten.")
    try:
        header = read_volume(file_entry(existing(like))).header
    except Refusal as refusal:
        raise UsageError(f"{like} cannot be used. {refusal}.") from None
    if header is None:
        raise UsageError(f"{like} has no header to save the labels with.")
    try:
        labels = _as_labels(array, header.grid.shape[:3])
    except Refusal as refusal:
        raise UsageError(f"The array cannot be saved like {like.name}. {refusal.problem}") from None
    write_file(path, nifti_bytes(labels, header, gzipped=extension == ".nii.gz"))


def _as_labels(array: ArrayLike, shape: tuple[int, ...]) -> Codes:
    values = np.asarray(array)
    if spatial_shape(values.shape) != shape:
        raise Refusal.of(shape_mismatch(spatial_shape(values.shape), shape))
    if values.dtype.kind == "f":
        values, _ = whole_numbers(values)
    if values.dtype.kind not in "biuf" or values.min() < 0 or values.max() > 255:
        raise Refusal(
            "unknown-label", "It holds other values than whole numbers from 0 to 255", "Relabel it."
        )
    return values.astype(np.uint8).reshape(shape)
