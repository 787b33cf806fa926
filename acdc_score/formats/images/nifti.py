"""Reads NIfTI-1 and 2, unrepaired and within bounds. Loading nibabel for that would take a tenth of a run."""

import math
import operator
import struct
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.findings import Refusal
from acdc_score.core.volumes import Header, Series, Volume
from acdc_score.formats import bounded
from acdc_score.formats.bounded import OpenFile
from acdc_score.formats.readers import header_with_shape
from acdc_score.geometry.grids import Grid, spatial_shape
from acdc_score.structs import Struct

# All that places the voxels, and nothing that could describe a patient.
GEOMETRY_FIELDS = (
    *("pixdim", "xyzt_units", "qform_code", "sform_code", "quatern_b", "quatern_c", "quatern_d"),
    *("qoffset_x", "qoffset_y", "qoffset_z", "srow_x", "srow_y", "srow_z"),
)
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # by the code in xyzt_units; any other means mm
_MOST_EXTENSION_BYTES = 1 << 26
_INTEGER_TYPES = {2: "u1", 512: "u2", 768: "u4", 1280: "u8", 256: "i1", 4: "i2", 8: "i4", 1024: "i8"}
_VOXEL_TYPES = _INTEGER_TYPES | {16: "f4", 64: "f8"}


class _Version(Struct, frozen=True):
    size_bytes: int
    magic: bytes
    layout: dict[str, tuple[int, str]]  # each field's offset and `struct` format
    precision: float  # of its floats


def _floats_from(offset: int, kind: str) -> dict[str, tuple[int, str]]:
    """The layout of the quaternion, its offset and the affine's rows, which follow each other."""
    layout = {}
    for name in GEOMETRY_FIELDS[4:]:
        layout[name] = offset, f"4{kind}" if name.startswith("srow") else kind
        offset += struct.calcsize(layout[name][1])
    return layout


_NIFTI_1 = _Version(
    348,
    b"n+1\0",
    {"dim": (40, "8h"), "datatype": (70, "h"), "pixdim": (76, "8f"), "vox_offset": (108, "f")}
    | {"scl_slope": (112, "f"), "scl_inter": (116, "f"), "xyzt_units": (123, "B"), "magic": (344, "4s")}
    | {"qform_code": (252, "h"), "sform_code": (254, "h"), **_floats_from(256, "f")},
    2**-23,
)
_NIFTI_2 = _Version(
    540,
    b"n+2\0",
    {"magic": (4, "4s"), "datatype": (12, "h"), "dim": (16, "8q"), "pixdim": (104, "8d")}
    | {"vox_offset": (168, "q"), "scl_slope": (176, "d"), "scl_inter": (184, "d"), "xyzt_units": (500, "i")}
    | {"qform_code": (344, "i"), "sform_code": (348, "i"), **_floats_from(352, "d")},
    2**-52,
)
_VERSIONS = {
    struct.pack(f"{byte_order}i", version.size_bytes): (version, byte_order)
    for version in (_NIFTI_1, _NIFTI_2)
    for byte_order in "<>"
}


class _Contents(Struct, frozen=True):
    """What a header says of the voxels that follow it."""

    header: Header
    dtype: np.dtype[Any]
    gap_bytes: int  # between the header and the voxels
    slope: float
    intercept: float
    plain_for_itk: bool


def read_gzipped_nifti(file: OpenFile) -> Volume:
    inflated = file._replace(stream=bounded.gunzipped(file.stream))
    try:
        return read_nifti(inflated)
    except Refusal:
        # A flipped bit can make a header say anything. If the checksum is near, let it name the true cause.
        if file.meter.has_room:
            inflated.stream.read(8 * bounded.ALLOWANCE_BYTES)
        raise


def read_nifti(file: OpenFile) -> Volume:
    contents = _read_header(file.stream)
    shape = contents.header.grid.shape
    bounded.require_size(shape)
    data_bytes = contents.gap_bytes + math.prod(shape) * contents.dtype.itemsize
    file.meter.allow(data_bytes)
    return _volume(
        bounded.read_to_end(file.stream, data_bytes)[contents.gap_bytes :], contents, contents.header
    )


def stream_gzipped_nifti(file: OpenFile) -> Series:
    return stream_nifti(file._replace(stream=bounded.gunzipped(file.stream)))


def stream_nifti(file: OpenFile) -> Series:
    contents = _read_header(file.stream)
    shape = contents.header.grid.shape
    bounded.require_size(shape[:3])
    header = header_with_shape(contents.header, shape[:3])
    frame_bytes, n_frames = math.prod(shape[:3]) * contents.dtype.itemsize, math.prod(shape[3:])
    file.meter.allow(contents.gap_bytes + n_frames * frame_bytes)

    def frames() -> Iterator[Volume]:
        bounded.read_next(file.stream, contents.gap_bytes)
        for done_bytes in range(0, n_frames * frame_bytes, frame_bytes):
            data = bounded.read_next(file.stream, frame_bytes, done_bytes, n_frames * frame_bytes)
            yield _volume(data, contents, header)
        bounded.require_end(file.stream)

    return Series(shape, frames())


def _read_header(stream: IO[bytes]) -> _Contents:
    start = stream.read(4)
    if start not in _VERSIONS:
        twice = start.startswith(bounded.GZIP_START)
        raise Refusal("unreadable-file", "It was gzipped twice" if twice else "It has no NIfTI header")
    size_bytes = _VERSIONS[start][0].size_bytes
    block = start + stream.read(size_bytes - len(start))
    if len(block) < size_bytes:
        raise Refusal("unreadable-file", "It is truncated inside its header")
    return _contents_of(block)


def _volume(data: NDArray[np.uint8], contents: _Contents, header: Header) -> Volume:
    voxels = data.view(contents.dtype).reshape(header.grid.shape, order="F")
    if (contents.slope, contents.intercept) != (1, 0):
        with np.errstate(all="ignore"):
            voxels = voxels * np.float64(contents.slope) + contents.intercept
    return Volume(header, voxels, contents.plain_for_itk)


def _unpacked(kind: str, block: bytes, offset: int = 0) -> Any:
    """A field of a header: one value, or a list of several."""
    values = struct.unpack_from(kind, block, offset)
    return list(values) if len(values) > 1 else values[0]


@lru_cache(maxsize=16)
def _contents_of(block: bytes) -> _Contents:
    version, byte_order = _VERSIONS[block[:4]]
    fields = {name: _unpacked(byte_order + kind, block, at) for name, (at, kind) in version.layout.items()}
    if fields["magic"] != version.magic:
        raise Refusal("unreadable-file", "Its header is damaged, or is that of an .hdr and .img pair")
    n_axes, *sizes = fields["dim"]
    sizes = sizes[:n_axes] if 1 <= n_axes <= len(sizes) else []
    is_series = n_axes in (4, 5) and len(spatial_shape(sizes)) == 4
    bounded.require_size(sizes, bounded.MOST_STREAMED_VOXELS if is_series else bounded.MOST_VOXELS)
    offset = float(fields["vox_offset"])
    if not offset <= _MOST_EXTENSION_BYTES:
        seen = "Its header claims {n_bytes:,.0f} bytes of extensions; the limit is 64 MiB"
        raise Refusal("too-large", seen, n_bytes=offset)
    slope, intercept = float(fields["scl_slope"]), float(fields["scl_inter"])
    is_scaled = math.isfinite(slope) and slope != 0
    header = _header_of(fields, spatial_shape(sizes), n_axes, version.precision)
    if fields["datatype"] not in _VOXEL_TYPES:
        seen = "Its voxels have the NIfTI type {voxel_type}, which is no integer or float"
        raise Refusal("unreadable-file", seen, "Save it as uint8.", voxel_type=fields["datatype"])
    return _Contents(
        header=header,
        dtype=np.dtype(byte_order + _VOXEL_TYPES[fields["datatype"]]),
        gap_bytes=int(max(offset, version.size_bytes + 4)) - len(block),
        slope=slope if is_scaled else 1.0,
        intercept=intercept if is_scaled and math.isfinite(intercept) else 0.0,
        plain_for_itk=version is _NIFTI_1 and _is_plain(header.grid.affine_mm, header.grid.spacing_mm),
    )


def _header_of(fields: Mapping[str, Any], shape: tuple[int, ...], n_axes: int, precision: float) -> Header:
    """The grid by the sform, or else by the qform, or else by the voxel size alone."""
    mm_per_unit = _MM_PER_UNIT.get(fields["xyzt_units"] & 7, 1.0)
    steps = [abs(step) for step in fields["pixdim"][1:4]]
    if fields["sform_code"]:
        affine = [fields[name] for name in ("srow_x", "srow_y", "srow_z")]
        # A pixdim of 1 is what a writer leaves when it fills in the sform alone.
        lengths = [math.hypot(*axis) for axis in zip(*affine, strict=True)]
        steps = [
            float(np.float32(length)) if step == 1 and 1e-3 < abs(length - 1) < 1e6 and length else step
            for step, length in zip(steps, lengths, strict=False)
        ]
    elif fields["qform_code"]:
        affine = _from_quaternion(fields, steps, precision)
    else:  # as nibabel has it: centred, with x flipped
        x, y, z = (step if axis < n_axes else 1.0 for axis, step in enumerate(steps))
        middle = [(size - 1) / 2 for size in shape]
        affine = [[-x, 0, 0, middle[0] * x], [0, y, 0, -middle[1] * y], [0, 0, z, -middle[2] * z]]
    affine_mm = tuple(tuple(value * mm_per_unit for value in row) for row in affine)
    grid = Grid(shape, tuple(step * mm_per_unit for step in steps), affine_mm)
    return Header(grid, {name: fields[name] for name in GEOMETRY_FIELDS})


def _from_quaternion(
    fields: Mapping[str, Any], steps: Sequence[float], precision: float
) -> list[list[float]]:
    b, c, d = (fields[f"quatern_{part}"] for part in "bcd")
    rest = 1 - (b * b + c * c + d * d)
    if not rest > -3 * precision:  # longer than 1
        return [[math.nan] * 4] * 3
    a = math.sqrt(rest) if rest >= 3 * precision else 0.0
    scale = 2 / (a * a + b * b + c * c + d * d)
    rotation = (
        (1 - scale * (c * c + d * d), scale * (b * c - a * d), scale * (b * d + a * c)),
        (scale * (b * c + a * d), 1 - scale * (b * b + d * d), scale * (c * d - a * b)),
        (scale * (b * d - a * c), scale * (c * d + a * b), 1 - scale * (b * b + c * c)),
    )
    signed = steps[0], steps[1], -steps[2] if fields["pixdim"][0] < 0 else steps[2]
    return [
        [*map(operator.mul, row, signed), fields[f"qoffset_{axis}"]]
        for row, axis in zip(rotation, "xyz", strict=True)
    ]


def _is_plain(affine_mm: tuple[tuple[float, ...], ...], spacing_mm: tuple[float, ...]) -> bool:
    """Whether the axes are finite and at right angles. ITK reads any such NIfTI-1 file."""
    *axes, origin = zip(*affine_mm, strict=True)
    lengths = [math.hypot(*axis) for axis in axes]
    if not (all(0 < length < math.inf for length in lengths) and all(map(math.isfinite, origin))):
        return False
    products = (
        sum(map(operator.mul, axes[one], axes[other])) / lengths[one] / lengths[other]
        for one, other in ((0, 1), (0, 2), (1, 2))
    )
    return all(abs(cosine) < 1e-6 for cosine in products) and min(spacing_mm) > 0


def header_from_fields(shape: tuple[int, ...], geometry: Mapping[str, Any]) -> Header:
    """The header of a case in an index, from its saved `GEOMETRY_FIELDS`.

    Raises ValueError or TypeError for a field that no NIfTI-2 header could hold.
    """
    fields: dict[str, Any] = {}
    for name in GEOMETRY_FIELDS:
        kind, value = _NIFTI_2.layout[name][1], geometry[name]
        values = value if len(kind) > 1 else [int(value) if kind == "i" else value]
        try:
            fields[name] = _unpacked(kind, struct.pack(kind, *values))
        except struct.error as error:
            raise ValueError(f"{name}: {error}") from None
    return _header_of(fields, shape, 3, _NIFTI_1.precision)


def header_from_grid(grid: Grid) -> Header:
    """The NIfTI header of a grid that was read from another format."""
    with np.errstate(all="ignore"):
        x, y, z = np.array(grid.affine_mm, np.float32).tolist()
        pixdim = np.array([1, *grid.spacing_mm, 1, 1, 1, 1], np.float32).tolist()
    fields = dict.fromkeys(GEOMETRY_FIELDS, 0.0) | {"srow_x": x, "srow_y": y, "srow_z": z, "pixdim": pixdim}
    return Header(grid, fields | {"xyzt_units": 2, "qform_code": 0, "sform_code": 1})
