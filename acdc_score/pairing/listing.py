"""Cases that names alone do not tell: by a table of pairs, DICOM's headers, or Sunnybrook's layout."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

from acdc_score.errors import require_extra
from acdc_score.formats.assembly import Stored
from acdc_score.formats.dicom_kinds import IMAGE, dicom_among
from acdc_score.formats.sources import Entry, Source
from acdc_score.geometry.grids import Grid
from acdc_score.options.parsing import Options
from acdc_score.pairing.names import Name


class Contoured(NamedTuple):
    """What a run's contour files need to know of a patient's cine."""

    spelling: str
    grid: Grid
    places: Mapping[int, tuple[str, int]]  # the phase and the slice of each image that counts, by its number


class Listing(NamedTuple):
    source: Source  # whose entries have their formats. DICOM images are no longer among them
    names: Mapping[str, Name] = MappingProxyType({})  # by path
    images: Mapping[str, Stored] = MappingProxyType({})  # by the path of their labels
    cines: Mapping[str, Contoured] = MappingProxyType({})  # by each name of the patient
    notes: tuple[str, ...] = ()
    n_images: int = 0


def with_entries(source: Source, entries: list[Entry]) -> Source:
    """The first is kept, as its copy of a tar must last."""
    return replace(source, entries=entries, problems=list(source.problems), parts=[source])


def list_cases(
    source: Source, options: Options, reference: Listing | None = None, has_grids: bool = False
) -> Listing:
    """Of the reference, or of a run if the reference's listing is given.

    `has_grids` says that it has its own.
    """
    listing, is_run = Listing(source), reference is not None
    dicom = dicom_among(source.entries)
    has_contours = options.reading.dataset.names.has_contour_files and (
        dicom or (reference and reference.cines)
    )
    has_labels = any(found.entry.format != IMAGE for found in dicom)
    if has_labels or has_contours:
        require_extra("Reading DICOM", "dicom", "pydicom")
    elif dicom:
        listing = Listing(source, n_images=len(dicom))
    if has_contours:
        from acdc_score.pairing.sunnybrook import list_reference, list_run

        listing = (
            list_run(source, reference.cines)
            if reference
            else list_reference(source, dicom, options.work.jobs)
        )
    if has_labels and not listing.names:
        from acdc_score.pairing.dicom import list_dicom

        listing = list_dicom(source, dicom, options, is_run, needs_grids=not has_grids)
    if options.cases.pairs:
        from acdc_score.pairing.pairs import list_pairs

        listing = list_pairs(listing, options.cases.pairs, is_run)
    return listing
