"""A source's files, with what more than their names says of them."""

from collections.abc import Mapping
from types import MappingProxyType

from acdc_score.core.findings import Note
from acdc_score.formats.assembly import Stored
from acdc_score.formats.sources import Entry, Source
from acdc_score.geometry.grids import Grid
from acdc_score.pairing.names import Name
from acdc_score.structs import Struct, replace


class Contoured(Struct, frozen=True):
    """What a run's contour files need to know of a patient's cine."""

    spelling: str
    grid: Grid
    places: Mapping[int, tuple[str, int]]  # the phase and the slice of each image that counts, by its number


class Listing(Struct, frozen=True):
    """The files of a run or of the reference, and the case of each where a header or a table tells it."""

    source: Source  # whose entries have their formats. DICOM images are no longer among them
    names: Mapping[str, Name] = MappingProxyType({})  # by path
    images: Mapping[str, Stored] = MappingProxyType({})  # by the path of their labels
    cines: Mapping[str, Contoured] = MappingProxyType({})  # by each name of the patient
    notes: tuple[Note, ...] = ()
    n_images: int = 0


def with_entries(source: Source, entries: list[Entry]) -> Source:
    """The first is kept, as its copy of a tar must last."""
    return replace(source, entries=entries, problems=list(source.problems), parts=[source])
