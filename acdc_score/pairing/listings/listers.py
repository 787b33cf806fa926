"""Chooses how a source's cases are listed: by a table of pairs, DICOM's headers or Sunnybrook's layout."""

from acdc_score.errors import require_extra
from acdc_score.formats.dicom_kinds import IMAGE, dicom_among
from acdc_score.formats.sources import Source
from acdc_score.options.parsing import Options
from acdc_score.pairing.listings.listing import Listing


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
    has_labels = any(file.entry.format != IMAGE for file in dicom)
    if has_labels or has_contours:
        require_extra("Reading DICOM", "dicom", "pydicom")
    elif dicom:
        listing = Listing(source, n_images=len(dicom))
    if has_contours:
        from acdc_score.pairing.listings.sunnybrook import list_reference, list_run

        jobs = options.work.jobs
        listing = list_run(source, reference.cines) if reference else list_reference(source, dicom, jobs)
    if has_labels and not listing.names:
        from acdc_score.pairing.listings.dicom import list_dicom

        listing = list_dicom(source, dicom, options, is_run, needs_grids=not has_grids)
    if options.cases.pairs:
        from acdc_score.pairing.listings.pairs import list_pairs

        listing = list_pairs(listing, options.cases.pairs, is_run)
    return listing
