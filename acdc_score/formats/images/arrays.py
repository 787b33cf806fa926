"""Arrays without a header: .npy, .npz, .h5 and .mat. Nothing is unpickled, and no other file is opened."""

import io
import math
import os
import re
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from acdc_score.core.findings import Refusal
from acdc_score.core.text import encodable
from acdc_score.core.volumes import Volume
from acdc_score.errors import require_extra
from acdc_score.formats.bounded import OpenFile, read_to_end, require_size, seekable
from acdc_score.formats.readers import array_name, could_be_prediction
from acdc_score.formats.sources import Entry, open_member, zip_directory

_MOST_HEADER_BYTES = 1 << 14
_MOST_ARRAYS = 1000
_MAT_NUMBERS = "double|single|logical|u?int[0-9]+"
_MAT_DAMAGE = (OSError, ValueError, TypeError, LookupError, ArithmeticError, zlib.error)


def read_npy(file: OpenFile) -> Volume:
    shape, order, dtype = _npy_header(file.stream)
    _require_numbers(shape, dtype)
    file.meter.allow(size_bytes := math.prod(shape) * dtype.itemsize)
    return Volume(None, read_to_end(file.stream, size_bytes).view(dtype).reshape(shape, order=order))


def _npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], Any, np.dtype[Any]]:
    """The shape, the memory order and the type of the array that follows."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            is_first_version = npy.read_magic(stream) == (1, 0)
            length = stream.read(2 if is_first_version else 4)
            header = stream.read(min(int.from_bytes(length, "little"), _MOST_HEADER_BYTES))
            read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            shape, is_fortran, dtype = read(io.BytesIO(length + header))
    except (ValueError, TypeError, SyntaxError, LookupError, RecursionError, tokenize.TokenError):
        raise Refusal("unreadable-file", "It is no NumPy array, or its header is damaged") from None
    return tuple(map(int, shape)), "F" if is_fortran else "C", dtype


def _require_numbers(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf":
        pickled = "It holds pickled Python objects, which are never loaded"
        seen = pickled if dtype.hasobject else "It holds values of type {dtype}"
        raise Refusal("unreadable-file", seen, "Save an array of uint8.", dtype=str(dtype))
    require_size(shape)


def read_npz(file: OpenFile) -> Volume:
    with seekable(file.entry) as archive:
        members, spacing = _npz_members(archive)

        def read(member: zipfile.ZipInfo) -> Volume:
            return read_npy(file._replace(stream=open_member(archive, member)))

        name = _chosen(members, file.array)
        volume = read(members[name])._replace(rival_arrays=_rivals(name, members))
        return _with_spacing(volume, read(spacing).voxels) if spacing else volume


def npz_names(entry: Entry) -> list[str]:
    with seekable(entry) as archive:
        return list(_npz_members(archive)[0])


def _npz_members(archive: IO[bytes]) -> tuple[dict[str, zipfile.ZipInfo], zipfile.ZipInfo | None]:
    """The members that could be label maps, by name, and the member that holds the voxel size."""
    members = zip_directory(archive)
    _require_few(len(members))
    arrays, spacing = {}, None
    for member in (member for member in members if member.filename.endswith(".npy")):
        name = member.filename.removesuffix(".npy")
        shape, _, dtype = _npy_header(open_member(archive, member))
        if _is_spacing(name, shape) and dtype.kind in "iuf":
            spacing = member
        elif len(shape) > 1 or (dtype.hasobject and len(members) == 1):
            arrays[name] = member
    return arrays, spacing


def _is_spacing(name: str, shape: tuple[int, ...]) -> bool:
    return array_name(name) == "spacing" and math.prod(shape) == 3


def _with_spacing(volume: Volume, numbers: NDArray[Any]) -> Volume:
    """Gives a volume the voxel size that was saved with it, and turns both to x, y, z.

    Either may be saved as x, y, z or as z, y, x. In each, the end that is unlike the other two values is
    taken for the slices. If that is unclear, the volume stays as it is.
    """
    sizes, shape = numbers.astype(np.float32).ravel().tolist(), volume.voxels.shape
    if len(shape) != 3 or set(sizes) == {1}:  # scripts write 1 when they do not know
        return volume
    steps = _with_odd_end_last(sizes, sizes[2] >= 1.5 * sizes[0], sizes[0] >= 1.5 * sizes[2])
    axes = _with_odd_end_last(shape, shape[2] == min(shape), shape[0] == min(shape))
    if steps is None or axes is None:
        return volume
    spacing_mm = tuple(sizes[at] for at in steps)
    return volume._replace(voxels=volume.voxels.transpose(axes), axes_are_known=True, spacing_mm=spacing_mm)


def _with_odd_end_last(
    values: Sequence[float], is_likely_last: bool, is_likely_first: bool
) -> tuple[int, int, int] | None:
    """The order of three values that puts the slices last. The hints decide if no neighbours are equal."""
    first, middle, last = values
    if math.isclose(first, middle, rel_tol=1e-3):
        return 0, 1, 2
    if math.isclose(last, middle, rel_tol=1e-3):
        return 2, 1, 0
    return (0, 1, 2) if is_likely_last else (2, 1, 0) if is_likely_first else None


def read_mat(file: OpenFile) -> Volume:
    """Reads a MATLAB file. From version 7.3 on that is HDF5, with the axes reversed."""
    from scipy.io import loadmat

    with _mat_shapes(file.entry) as (stream, shapes):
        if shapes is None:
            volume = read_h5(file)
            return volume if volume.axes_are_known else volume._replace(voxels=volume.voxels.T)
        maps = _label_maps_among(shapes)
        require_size(shapes[name := _chosen(maps, file.array)])
        sizes = [other for other, shape in shapes.items() if _is_spacing(other, shape)][:1]
        arrays = loadmat(stream, variable_names=[name, *sizes])
        _require_numbers(arrays[name].shape, arrays[name].dtype)
        volume = Volume(None, arrays[name], rival_arrays=_rivals(name, maps))
        return _with_spacing(volume, arrays[sizes[0]]) if sizes else volume


def mat_names(entry: Entry) -> list[str]:
    with _mat_shapes(entry) as (_, shapes):
        return h5_names(entry) if shapes is None else _label_maps_among(shapes)


def _label_maps_among(shapes: Mapping[str, tuple[int, ...]]) -> list[str]:
    """The arrays with two or more axes longer than 1. MATLAB gives even a single number two axes."""
    return [name for name, shape in shapes.items() if sum(size > 1 for size in shape) > 1]


@contextmanager
def _mat_shapes(entry: Entry) -> Iterator[tuple[IO[bytes], dict[str, tuple[int, ...]] | None]]:
    """Opens a MATLAB file, and gives the shapes of its arrays of numbers. They are None if it is HDF5."""
    from scipy.io import matlab, whosmat

    with seekable(entry) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            if matlab.matfile_version(stream)[0] == 2:
                yield stream, None
                return
            listed = whosmat(stream)
            _require_few(len(listed))
            yield stream, {name: shape for name, shape, kind in listed if re.fullmatch(_MAT_NUMBERS, kind)}
        except (matlab.MatReadError, *_MAT_DAMAGE):
            raise Refusal("unreadable-file", "It is truncated, damaged or no MATLAB file") from None


def read_h5(file: OpenFile) -> Volume:
    with _h5_arrays(file.entry) as arrays:
        sizes = [arrays.pop(name) for name in list(arrays) if _is_spacing(name, arrays[name].shape)][:1]
        array = arrays[name := _chosen(arrays, file.array)]
        if any(dataset.is_virtual or dataset.external for dataset in (array, *sizes)):
            seen = "Its array lies in another file, which is never read"
            raise Refusal("unreadable-file", seen, "Save it in one.")
        _require_numbers(array.shape, array.dtype)
        require_size(array.chunks or array.shape)
        volume = Volume(None, array[()], rival_arrays=_rivals(name, arrays))
        return _with_spacing(volume, sizes[0][()]) if sizes else volume


def h5_names(entry: Entry) -> list[str]:
    with _h5_arrays(entry) as arrays:
        return [name for name, array in arrays.items() if not _is_spacing(name, array.shape)]


@contextmanager
def _h5_arrays(entry: Entry) -> Iterator[dict[str, Any]]:
    """Opens an HDF5 file, and gives the data sets that could be label maps or a voxel size, by path."""
    require_extra(f"Reading {entry.path}", "h5", "h5py")
    import h5py

    arrays = {}

    def collect(path: str | bytes, item: Any) -> None:
        name = encodable(os.fsdecode(path))
        shape = item.shape if isinstance(item, h5py.Dataset) else None
        if shape and (len(shape) > 1 or _is_spacing(name, shape)):
            arrays[name] = item
        _require_few(len(arrays))

    with seekable(entry) as stream:
        try:
            with h5py.File(stream, "r") as root:
                root.visititems(collect)  # it follows no link
                yield arrays
        except (OSError, RuntimeError, LookupError, ValueError, TypeError, OverflowError, SystemError):
            raise Refusal("unreadable-file", "It is truncated, damaged or no HDF5 file") from None


def _require_few(n_arrays: int) -> None:
    if n_arrays > _MOST_ARRAYS:
        raise Refusal("too-large", "It holds more arrays than the limit of {limit:,}", limit=_MOST_ARRAYS)


def _rivals(chosen: str, names: Collection[str]) -> tuple[str, ...]:
    """The other arrays that could be the prediction, unless the chosen one is named as such."""
    is_plain = array_name(chosen).startswith("pred")
    return () if is_plain else tuple(name for name in names if name != chosen and could_be_prediction(name))


def _chosen(names: Collection[str], wanted: str | None) -> str:
    """The one array with the wanted path or name, or the only array if none is wanted."""
    matching = [name for name in names if name.lower() == wanted]
    matching = matching or [name for name in names if wanted in (None, array_name(name))]
    if len(matching) == 1:
        return matching[0]
    seen = "It holds the arrays {arrays:few 10}" if names else "It holds no array of two or more axes"
    if wanted and not matching:
        seen += ", but not {wanted}"
        advice = "Save {wanted} in it, or name the right one with --array or --reference-array."
    else:
        seen += ", so it is unclear where the labels are"
        advice = "Name it with --array for a run, or with --reference-array."
    raise Refusal("unreadable-file", seen, advice, arrays=list(names), wanted=wanted)
