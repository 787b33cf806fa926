"""Why a folder has no label map, where its files tell."""

from collections.abc import Sequence

from acdc_score.core.findings import Problem
from acdc_score.core.text import count_of
from acdc_score.formats.readers import FORMATS, volume_extension
from acdc_score.formats.sources import TAR_ENDINGS
from acdc_score.formats.tables.sheets import TABLE_ENDINGS

_RECIPES = {
    (
        ".jpg",
        ".jpeg",
    ): "JPEG changes the values at every edge, so it cannot hold labels. Save the labels again as PNG: "
    "Image.fromarray(labels.astype('uint8')).save('case.png').",
    (
        ".pkl",
        ".pickle",
        ".pt",
        ".pth",
        ".p",
    ): "Loading a pickle can run any code, so none is read. Load it yourself, "
    "and save the labels with np.save('case.npy', labels).",
    (".zip", *TAR_ENDINGS): "Archives inside a folder are not opened. Pass the archive itself.",
    (".hdr", ".img"): "Save each .hdr and .img pair as one .nii.gz.",
}
_BESIDE_LABELS = (".json", ".md", ".cfg", ".log", ".yaml", ".yml", ".py", *TABLE_ENDINGS)


def why_none_is_read(paths: Sequence[str], n_dicom_images: int = 0) -> Problem | None:
    """None if a file has a format that is read."""
    if any(map(volume_extension, paths)):
        return None
    if n_dicom_images:
        seen = f"It holds {count_of(n_dicom_images, 'DICOM image')}, but no SEG and no RTSTRUCT"
        return Problem("no-cases", seen, "Export the contours too, as one of those.")
    for endings, recipe in _RECIPES.items():
        if found := [path for path in paths if path.lower().endswith(endings)]:
            return Problem("no-cases", f"It holds no label map: saw {found[0]}", recipe)
    telling = sorted(paths, key=lambda path: path.lower().endswith(_BESIDE_LABELS))
    advice = (
        f"Check the path. Label maps are {', '.join(FORMATS)}. A table of volumes is passed as the "
        "file itself."
    )
    return Problem("no-cases", "It holds no label map" + (f": saw {telling[0]}" if paths else ""), advice)
