"""Writes label maps as NIfTI, with the geometry of another file."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from numpy.typing import NDArray
from zlib_ng import gzip_ng

from acdc_score.core.volumes import Header
from acdc_score.formats.images.nifti import GEOMETRY_FIELDS


def _filled(fields: Nifti1Header, shape: tuple[int, ...], geometry: Mapping[str, Any]) -> Nifti1Header:
    fields.set_data_shape(shape)
    for name in GEOMETRY_FIELDS:
        fields[name] = geometry[name]
    return fields


def _fitting_header(shape: tuple[int, ...], geometry: Mapping[str, Any]) -> Nifti1Header:
    """NIfTI-1, which more programs read, unless a value is too large for its fields."""
    largest = max(*shape, abs(geometry["qform_code"]), abs(geometry["sform_code"]))
    if largest < 1 << 15 and 0 <= geometry["xyzt_units"] < 256:
        with suppress(FloatingPointError), np.errstate(over="raise"):
            return _filled(Nifti1Header(), shape, geometry)
    return _filled(Nifti2Header(), shape, geometry)


def nifti_bytes(voxels: NDArray[Any], header: Header, gzipped: bool = True) -> bytes:
    """A NIfTI file of the voxels with the geometry of `header`. It has no date, so its bytes repeat."""
    fields = _fitting_header(voxels.shape, header.nifti_fields)
    fields.set_data_dtype(voxels.dtype)
    fields["vox_offset"] = fields.single_vox_offset
    data: bytes = fields.binaryblock + bytes(4) + voxels.tobytes("F")
    return gzip_ng.compress(data, compresslevel=3, mtime=0) if gzipped else data
