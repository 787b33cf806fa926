"""Why a folder or a subject has no label map, where its files tell."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence

from acdc_score.core.findings import Problem
from acdc_score.datasets.dataset import Names
from acdc_score.formats.readers import FORMATS, volume_extension
from acdc_score.formats.sources import TAR_ENDINGS
from acdc_score.formats.tables.sheets import TABLE_ENDINGS
from acdc_score.pairing.names import Kind, Name

_ON_JPEG = (
    "JPEG changes the values at every edge, so it cannot hold labels. Save the labels again as PNG: "
    "Image.fromarray(labels.astype('uint8')).save('case.png')."
)
_ON_PICKLES = (
    "Loading a pickle can run any code, so none is read. Load it yourself, "
    "and save the labels with np.save('case.npy', labels)."
)
_RECIPES = {
    (".jpg", ".jpeg"): _ON_JPEG,
    (".pkl", ".pickle", ".pt", ".pth", ".p"): _ON_PICKLES,
    (".zip", *TAR_ENDINGS): "Archives inside a folder are not opened. Pass the archive itself.",
    (".hdr", ".img"): "Save each .hdr and .img pair as one .nii.gz.",
}
_BESIDE_LABELS = (".json", ".md", ".cfg", ".log", ".yaml", ".yml", ".py", *TABLE_ENDINGS)


def why_none_is_read(paths: Sequence[str], n_dicom_images: int = 0) -> Problem | None:
    """None if a file has a format that is read."""
    if any(map(volume_extension, paths)):
        return None
    if n_dicom_images:
        seen = "It holds {n:count DICOM image}, but no SEG and no RTSTRUCT"
        return Problem("no-cases", seen, "Export the contours too, as one of those.", n=n_dicom_images)
    for endings, recipe in _RECIPES.items():
        if refused := [path for path in paths if path.lower().endswith(endings)]:
            return Problem("no-cases", "It holds no label map: saw {file}", recipe, file=refused[0])
    telling = sorted(paths, key=lambda path: path.lower().endswith(_BESIDE_LABELS))
    seen = "It holds no label map: saw {files[0]}" if paths else "It holds no label map"
    advice = (
        "Check the path. Label maps are {endings:few 99}. A table of volumes is passed as the file itself."
    )
    return Problem("no-cases", seen, advice, files=telling[:1], endings=list(FORMATS))


def subjects_without_labels(paths: Iterable[str], names: Sequence[Name], preset: Names) -> Iterator[Problem]:
    """Where a data set has a folder per subject, those folders that hold other volumes but no label map."""
    label_maps = [name for name in names if name.kind != Kind.IMAGE]
    if not (preset.patterns and label_maps):
        return
    labelled = {name.folder for name in label_maps}
    parents = set(map(posixpath.dirname, labelled))
    folders = {posixpath.dirname(path): path for path in paths if volume_extension(path)}
    for folder in (
        folder for folder in folders if folder not in labelled and posixpath.dirname(folder) in parents
    ):
        seen = "{folder} holds {file}, but no label map such as {example}"
        file, example = map(posixpath.basename, (folders[folder], label_maps[0].path))
        yield Problem("unlabelled-scan", seen, folder=folder or ".", file=file, example=example)


def subjects_passed_over(names: Sequence[Name], label_maps: Sequence[Name]) -> Iterator[Problem]:
    """Those of a run that have only images, or only names of another kind than the ones that count."""
    measured = {name.scan.subject for name in label_maps}
    for name in {name.scan.subject: name for name in names if name.scan.subject not in measured}.values():
        seen = "{file} is not measured, as the run's label maps are named like {example}"
        advice = "If it is a label map, name it as the others are."
        yield Problem("unlabelled-scan", seen, advice, file=name.path, example=label_maps[0].path)
