"""Arrays without a header: .npy, .npz and .h5. Nothing is unpickled, and no other file is opened."""

import io
import math
import os
import tokenize
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from acdc_score.errors import require_extra
from acdc_score.formats.bounded import OpenFile, read_to_end, require_size, seekable
from acdc_score.formats.readers import array_name, could_be_prediction
from acdc_score.formats.sources import Entry, open_member, zip_directory
from acdc_score.model.findings import Refusal
from acdc_score.model.text import encodable, first_few
from acdc_score.model.volumes import Volume

_MOST_HEADER_BYTES = 1 << 14
_MOST_ARRAYS = 1000


def read_npy(file: OpenFile) -> Volume:
    shape, order, dtype = _npy_header(file.stream)
    _require_numbers(shape, dtype)
    file.meter.allow(size_bytes := math.prod(shape) * dtype.itemsize)
    return Volume(None, read_to_end(file.stream, size_bytes).view(dtype).reshape(shape, order=order))


def _npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], Any, np.dtype[Any]]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            is_first_version = npy.read_magic(stream) == (1, 0)
            length = stream.read(2 if is_first_version else 4)
            header = io.BytesIO(
                length + stream.read(min(int.from_bytes(length, "little"), _MOST_HEADER_BYTES))
            )
            read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            shape, is_fortran, dtype = read(header)
    except (ValueError, TypeError, SyntaxError, LookupError, RecursionError, tokenize.TokenError):
        raise Refusal("unreadable-file", "It is no NumPy array, or its header is damaged") from None
    return tuple(map(int, shape)), "F" if is_fortran else "C", dtype


def _require_numbers(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf":
        held = (
            "pickled Python objects, which are never loaded" if dtype.hasobject else f"values of type {dtype}"
        )
        raise Refusal("unreadable-file", f"It holds {held}", "Save an array of uint8.")
    require_size(shape)


def read_npz(file: OpenFile) -> Volume:
    with seekable(file.entry) as archive:
        members = _npz_members(archive)
        name = _chosen(members, file.array)
        volume = read_npy(file._replace(stream=open_member(archive, members[name])))
        return replace(volume, rival_arrays=_rivals(name, members))


def npz_names(entry: Entry) -> list[str]:
    with seekable(entry) as archive:
        return list(_npz_members(archive))


def _npz_members(archive: IO[bytes]) -> dict[str, zipfile.ZipInfo]:
    """Lists and single numbers, such as a voxel size, are no label maps."""
    members = zip_directory(archive)
    _require_few(len(members))
    headers = {
        member: _npy_header(open_member(archive, member))
        for member in members
        if member.filename.endswith(".npy")
    }
    return {
        member.filename.removesuffix(".npy"): member
        for member, (shape, _, dtype) in headers.items()
        if len(shape) > 1 or (dtype.hasobject and len(headers) == 1)
    }


def read_h5(file: OpenFile) -> Volume:
    with _h5_arrays(file.entry) as arrays:
        array = arrays[name := _chosen(arrays, file.array)]
        if array.is_virtual or array.external:
            raise Refusal(
                "unreadable-file", "Its array lies in another file, which is never read", "Save it in one."
            )
        _require_numbers(array.shape, array.dtype)
        require_size(array.chunks or array.shape)
        return Volume(None, array[()], rival_arrays=_rivals(name, arrays))


def h5_names(entry: Entry) -> list[str]:
    with _h5_arrays(entry) as arrays:
        return list(arrays)


@contextmanager
def _h5_arrays(entry: Entry) -> Iterator[dict[str, Any]]:
    require_extra(f"Reading {entry.path}", "h5", "h5py")
    import h5py

    arrays = {}

    def note(name: str | bytes, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and len(item.shape or ()) > 1:
            arrays[encodable(os.fsdecode(name))] = item
        _require_few(len(arrays))

    with seekable(entry) as stream:
        try:
            with h5py.File(stream, "r") as root:
                root.visititems(note)  # it follows no link
                yield arrays
        except (OSError, RuntimeError, LookupError, ValueError, TypeError, OverflowError, SystemError):
            raise Refusal("unreadable-file", "It is truncated, damaged or no HDF5 file") from None


def _require_few(n_arrays: int) -> None:
    if n_arrays > _MOST_ARRAYS:
        raise Refusal("too-large", f"It holds more arrays than the limit of {_MOST_ARRAYS:,}")


def _rivals(chosen: str, names: Collection[str]) -> tuple[str, ...]:
    is_plain = array_name(chosen).startswith("pred")
    return () if is_plain else tuple(name for name in names if name != chosen and could_be_prediction(name))


def _chosen(names: Collection[str], wanted: str | None) -> str:
    matching = [name for name in names if name.lower() == wanted] or [
        name for name in names if wanted in (None, array_name(name))
    ]
    if len(matching) == 1:
        return matching[0]
    held = f"It holds the arrays {first_few(names, 10)}" if names else "It holds no array of two or more axes"
    if wanted and not matching:
        raise Refusal(
            "unreadable-file",
            f"{held}, but not {wanted}, which the other files have",
            f"Save {wanted} in it.",
        )
    advice = "Save the labels as the only array, or as pred in a run and as label in a reference."
    raise Refusal("unreadable-file", f"{held}, so it is unclear where the labels are", advice)
