"""Makes a .mha or .nrrd safe to hand to SimpleITK, which would follow any path and inflate any amount.

The header is written anew from the fields that describe voxels, and the data is inflated within bounds.
"""

import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import IO

import numpy as np

from acdc_score.core.findings import Refusal
from acdc_score.core.labels import MOST_CODES
from acdc_score.core.volumes import Segment, Volume
from acdc_score.formats.bounded import Metered, OpenFile, gunzipped, inflate_zlib, read_to_end, require_size
from acdc_score.formats.images.itk import PlainFile, read_with_itk
from acdc_score.formats.readers import header_with_shape
from acdc_score.formats.sources import Entry

_MOST_HEADER_BYTES = 1 << 20

_RAW_FILE = re.compile(r"[^/\\:\0]{1,250}\.z?raw", re.IGNORECASE)
_NO_STEP = re.compile("nan|none", re.IGNORECASE)
_SPATIAL_KINDS = ("domain", "space", "???", "none")
_MHA_SPACING = ("ElementSpacing", "ElementSize")
_MHA_FIELDS = (
    *("NDims", "DimSize", "ElementType", "ElementNumberOfChannels", *_MHA_SPACING),
    *("Offset", "Position", "Origin", "TransformMatrix", "Rotation", "Orientation"),
    *("BinaryDataByteOrderMSB", "ElementByteOrderMSB"),
)
_MHA_TYPES = {1: "MET_U?CHAR", 2: "MET_U?SHORT", 4: "MET_(U?INT|U?LONG|FLOAT)", 8: "MET_(U?LONG_LONG|DOUBLE)"}
_NRRD_FIELDS = (
    *("type", "dimension", "space", "space dimension", "sizes", "space directions", "space origin"),
    *("spacings", "kinds", "endian"),
)
_NRRD_TYPES = {
    1: ".*(char|int8).*",
    2: ".*(short|int16).*",
    8: ".*(long ?long|int64|double).*",
    4: ".*(int|float).*",
}
# A field's name may be written without its spaces.
_NRRD_SPELLINGS = {name.replace(" ", ""): name for name in (*_NRRD_FIELDS, "space units")}
_MM_PER_UNIT = {
    **dict.fromkeys(("m", "meter", "metre"), 1000.0),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("um", "micron", "micrometer", "micrometre"), 0.001),
}


def read_mha(file: OpenFile) -> Volume:
    fields = _mha_fields(file.stream)
    if fields["ElementDataFile"].upper() != "LOCAL":
        raise _data_elsewhere()
    return read_with_itk(_plain_mha(fields, file.stream, file.meter), ".mha")


def read_mhd(file: OpenFile) -> Volume:
    fields = _mha_fields(file.stream)
    name = _data_file(fields)
    if name.upper() == "LOCAL":
        plain = _plain_mha(fields, file.stream, file.meter)
    elif not _RAW_FILE.fullmatch(name):
        seen = "Its header points to data that is no .raw or .zraw file beside it, which is never read"
        raise Refusal("unreadable-file", seen, "Save it again, or as one .mha file.")
    elif data := file.entry.beside(name):
        with data.open() as stored:
            meter = Metered(stored)
            plain = _plain_mha(fields, io.BufferedReader(meter), meter)
    else:
        seen = "Its voxels are in {file}, which is not beside it"
        raise Refusal("unreadable-file", seen, "Copy both files.", file=name)
    return read_with_itk(plain, ".mha")


def raw_beside(entry: Entry) -> Entry | None:
    """The file that holds the voxels of a .mhd."""
    with entry.open() as stream:
        name = _data_file(_mha_fields(stream))
    return entry.beside(name) if _RAW_FILE.fullmatch(name) else None


def _data_file(fields: Mapping[str, str]) -> str:
    return _as_utf8(fields["ElementDataFile"]).removeprefix("./")


def read_nrrd(file: OpenFile) -> Volume:
    """Reads an NRRD file, with its named segments if 3D Slicer wrote it."""
    plain = _plain_nrrd(file.stream, file.meter)
    volume = read_with_itk(plain, ".nrrd")
    listed = list(_segments(plain.notes))
    if not listed:
        return volume
    shape = volume.voxels.shape[:3]
    layers = volume.voxels.reshape(*shape, -1, order="F")
    if len(listed) > MOST_CODES or max(layer for *_, layer in listed) >= layers.shape[3]:
        seen = "Its header names a layer that it lacks, or over {limit} segments"
        raise Refusal("unreadable-file", seen, limit=MOST_CODES)
    header = volume.header and header_with_shape(volume.header, shape)
    segments = tuple(
        Segment(name, partial(np.equal, layers[..., layer], value)) for name, value, layer in listed
    )
    return volume._replace(header=header, voxels=layers, may_be_cropped=bool(header), segments=segments)


def _segments(notes: Mapping[str, str]) -> Iterator[tuple[str, int, int]]:
    """The name, label value and layer of each of Slicer's segments.

    Before Slicer 4.11 each segment had a layer to itself, and the value 1.
    """
    for key, name in notes.items():
        if match := re.fullmatch("(Segment([0-9]{1,6}))_Name", key):
            segment, number = match.groups()
            value, layer = notes.get(f"{segment}_LabelValue", "1"), notes.get(f"{segment}_Layer", number)
            if not re.fullmatch("[0-9]{1,9} [0-9]{1,9}", f"{value} {layer}") or int(value) == 0:
                raise Refusal("unreadable-file", "Its header is damaged at {field}", field=segment)
            yield _as_utf8(name), int(value), int(layer)


def _as_utf8(text: str) -> str:
    return text.encode("latin-1").decode(errors="replace")


def _mha_fields(stream: IO[bytes]) -> dict[str, str]:
    fields = {}
    for line in _header_lines(stream):
        name, _, value = line.partition("=")
        fields[name.strip()] = value.strip()
        if "ElementDataFile" in fields:
            break
    return fields


def _plain_mha(fields: Mapping[str, str], stream: IO[bytes], meter: Metered) -> PlainFile:
    if fields.get("HeaderSize", "0") != "0":
        raise _data_elsewhere()
    if not _is_true(fields.get("BinaryData", "True")):
        raise _other_encoding("text")
    sizes = _sizes(fields.get("DimSize", ""), fields.get("NDims", ""))
    channels = _sizes(fields.get("ElementNumberOfChannels", "1"), "1")
    size_bytes = _size_bytes(sizes + channels, fields.get("ElementType", ""), _MHA_TYPES)
    meter.allow(size_bytes)
    is_compressed = _is_true(fields.get("CompressedData", "False"))
    data = inflate_zlib(stream, size_bytes) if is_compressed else read_to_end(stream, size_bytes).data
    has_spacing = _gives_spacing(fields.get("ElementSpacing", fields.get("ElementSize", "")).split(), sizes)
    kept = [name for name in _MHA_FIELDS if has_spacing or name not in _MHA_SPACING]
    header = f"ObjectType = Image\n{_header_text(fields, kept, ' = ')}BinaryData = True\n"
    mm_per_unit = _MM_PER_UNIT.get(fields.get("DistanceUnits", "").lower(), 1.0)
    return PlainFile(header + "ElementDataFile = LOCAL\n", data, (mm_per_unit,) * 3, has_spacing=has_spacing)


def _gives_spacing(steps: Iterable[str], sizes: Sequence[int]) -> bool:
    """Whether a header gives a voxel size. `steps` holds a number or a vector for each axis.

    An axis of length 1, of layers or of time needs none.
    """
    known = [step for step, size in zip(steps, sizes, strict=False) if size > 1 and not _NO_STEP.search(step)]
    return len(known) >= min(3, sum(size > 1 for size in sizes))


def _plain_nrrd(stream: IO[bytes], meter: Metered) -> PlainFile:
    if not stream.readline(16).startswith(b"NRRD000"):
        raise Refusal("unreadable-file", "It has no NRRD header")
    fields, notes = {}, {}
    for line in _header_lines(stream):
        if not line:
            break
        name, _, value = line.partition(":")
        if line.startswith("#"):
            continue
        if value.startswith("="):
            notes[name] = value[1:]
            continue
        name = _NRRD_SPELLINGS.get(name.replace(" ", "").lower(), name.strip().lower())
        fields[name] = value.strip()
        if re.fullmatch("data ?file|(byte|line) ?skip", name) and value.strip() != "0":
            raise _data_elsewhere()
    encoding = fields.get("encoding", "").lower()
    if encoding not in ("raw", "gzip", "gz"):
        raise _other_encoding(encoding or "nothing that its header names")
    sizes = _sizes(fields.get("sizes", ""), fields.get("dimension", ""))
    size_bytes = _size_bytes(sizes, fields.get("type", ""), _NRRD_TYPES)
    meter.allow(size_bytes)
    data = read_to_end(stream if encoding == "raw" else gunzipped(stream), size_bytes).data
    steps = re.findall(r"\([^)]*\)|[^\s(]+", fields.get("space directions", fields.get("spacings", "")))
    kinds = fields.get("kinds", "").lower().split() or ["domain"] * len(sizes)
    in_space = [size if kind in _SPATIAL_KINDS else 1 for size, kind in zip(sizes, kinds, strict=False)]
    has_spacing = _gives_spacing(steps, in_space)
    kept = [name for name in _NRRD_FIELDS if has_spacing or not name.startswith("spac")]
    header = f"NRRD0005\n{_header_text(fields, kept, ': ')}encoding: raw\n\n"
    return PlainFile(header, data, _mm_per_unit(fields), "space units" in fields, notes, has_spacing)


def _mm_per_unit(fields: Mapping[str, str]) -> tuple[float, ...]:
    text = fields.get("space units", fields.get("units", ""))
    units = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^"\s]+)', text.lower())]
    kinds = fields.get("kinds", "").lower().split()
    if "space units" not in fields and len(kinds) == len(units):
        units = [unit for unit, kind in zip(units, kinds, strict=True) if kind in _SPATIAL_KINDS]
    units = units * 3 if len(units) == 1 else [*units, "", "", ""]
    return tuple(_MM_PER_UNIT.get(unit.removesuffix("s"), 1.0) for unit in units[:3])


def _header_lines(stream: IO[bytes]) -> Iterator[str]:
    left_bytes = _MOST_HEADER_BYTES
    while line := stream.readline(left_bytes):
        left_bytes -= len(line)
        yield line.strip().decode("latin-1")
    if not left_bytes:
        raise Refusal("too-large", "Its header does not end within the limit of 1 MiB")
    seen = "It is truncated inside its header, or is not of the format that its name says"
    raise Refusal("unreadable-file", seen)


def _header_text(fields: Mapping[str, str], names: Iterable[str], separator: str) -> str:
    """The lines of the named fields. Their values may hold only harmless characters."""
    kept = {name: fields[name] for name in names if name in fields}
    for name, value in kept.items():
        if not re.fullmatch(r"[\w \t.,()+?-]{1,1000}", value, re.ASCII):
            raise Refusal("unreadable-file", "Its header is damaged at {field}", field=name)
    return "".join(f"{name}{separator}{value}\n" for name, value in kept.items())


def _sizes(text: str, n_axes: str) -> list[int]:
    sizes = text.split()
    are_numbers = all(re.fullmatch("[0-9]{1,30}", size) for size in sizes)
    if not (are_numbers and 0 < len(sizes) <= 5 and str(len(sizes)) == n_axes):
        raise Refusal("unreadable-file", "Its header is damaged: it gives no valid shape")
    return list(map(int, sizes))


def _size_bytes(sizes: list[int], voxel_type: str, patterns: Mapping[int, str]) -> int:
    """The size of the voxel data. `patterns` has the names of the types, by their bytes per voxel."""
    require_size(sizes)
    for voxel_bytes, pattern in patterns.items():
        if re.fullmatch(pattern, voxel_type[:40], re.IGNORECASE):
            return math.prod(sizes) * voxel_bytes
    seen = "Its voxel type {voxel_type!r} is no integer or float"
    raise Refusal("unreadable-file", seen, "Save it as uint8.", voxel_type=voxel_type[:40])


def _is_true(value: str) -> bool:
    return value.startswith(("T", "t", "1"))


def _data_elsewhere() -> Refusal:
    seen = "Its header points to data in another file or place, which is never read"
    return Refusal("unreadable-file", seen, "Save header and voxels as one file.")


def _other_encoding(encoding: str) -> Refusal:
    seen = "Its voxels are encoded as {encoding}"
    return Refusal("unreadable-file", seen, "Save it raw or gzipped.", encoding=encoding[:40])
