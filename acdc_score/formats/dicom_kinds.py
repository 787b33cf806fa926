"""Which files are DICOM, and of which kind, from their first bytes. It needs no pydicom."""

import re
from contextlib import suppress

from acdc_score.core.findings import Refusal
from acdc_score.formats.bounded import refusing_damage
from acdc_score.formats.readers import RTSTRUCT, SEG, volume_extension
from acdc_score.formats.sources import Entry
from acdc_score.formats.tables.sheets import TABLE_ENDINGS
from acdc_score.structs import Struct, replace

IMAGE, DAMAGED = "DICOM image", "damaged DICOM"
_ENDINGS = (".dcm", ".dicom", ".ima")
_OTHER_ENDINGS = (".cfg", ".json", ".md", ".pkl", ".raw", ".zraw", ".jpg", ".pdf", ".py", ".pth", ".log")
_START_BYTES = 1024
_KINDS = {b"66.4": SEG, b"66.7": SEG, b"481.3": RTSTRUCT}
_CLASS = re.compile(rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.([0-9]+(?:\.[0-9]+)*)")
_INSTANCE = re.compile(rb"\x02\x00\x03\x00UI..([0-9.]+)", re.DOTALL)


class Sniffed(Struct, frozen=True):
    """A DICOM file, and its SOPInstanceUID if its first bytes give one."""

    entry: Entry  # with its format
    uid: str


def dicom_among(entries: list[Entry]) -> list[Sniffed]:
    """The DICOM files, each with its kind as its `format`. Files named as other formats are not opened."""
    return [sniffed for entry in entries if (sniffed := _sniffed(entry))]


def _sniffed(entry: Entry) -> Sniffed | None:
    if volume_extension(entry.path) or entry.path.lower().endswith(TABLE_ENDINGS + _OTHER_ENDINGS):
        return None
    start = b""
    with suppress(Refusal), refusing_damage(), entry.open() as stream:
        start = stream.read(_START_BYTES)
    # Some exports have no preamble, and start with their first element.
    is_dicom = start[128:132] == b"DICM" or start[:2] in (b"\x02\x00", b"\x08\x00")
    sop_class, uid = _CLASS.search(start), _INSTANCE.search(start)
    if is_dicom and (sop_class or (start[128:132] == b"DICM" and len(start) == _START_BYTES)):
        kind = _KINDS.get(sop_class[1], IMAGE) if sop_class else IMAGE
        return Sniffed(replace(entry, format=kind), uid[1].decode() if uid else "")
    return Sniffed(replace(entry, format=DAMAGED), "") if entry.path.lower().endswith(_ENDINGS) else None
