"""How large a file's LV is, to tell ED from ES."""

from contextlib import suppress

import numpy as np

from acdc_score.core.findings import Refusal
from acdc_score.core.keys import LV
from acdc_score.core.labels import Labels, usual_structure
from acdc_score.formats.assembly import Stored, load_volume
from acdc_score.formats.dicom.files import read_dataset, refusing_bad_dicom
from acdc_score.formats.dicom.rtstruct import regions_of
from acdc_score.formats.readers import SEG
from acdc_score.formats.sources import Entry, FilePart
from acdc_score.geometry.grids import holding
from acdc_score.geometry.polygons import area
from acdc_score.structs import replace


def lv_size(labels: Labels, entry: Entry) -> float:
    """The LV's area summed over the slices, in square mm. 0 if the file has no LV, or cannot be read."""
    with suppress(Refusal):
        if entry.format == SEG:
            volume = load_volume(Stored((FilePart(replace(entry, series=None)),)), labels)
            assert volume.header
            assert volume.labels
            n_voxels = np.count_nonzero(holding(volume.voxels, volume.labels.by_structure.get(LV, ())))
            return float(n_voxels * np.prod(volume.header.grid.spacing_mm[:2]))
        with refusing_bad_dicom():
            regions = regions_of(read_dataset(entry))
        return sum(
            area(points)
            for region in regions
            if (usual_structure(region.name) or usual_structure(region.meaning)) == LV
            for points in region.contours
        )
    return 0.0
