"""Larger inputs, made from the real ones in a scratch folder."""

import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import nibabel as nib
import numpy as np
from numpy.typing import NDArray
from peers.pairs import pairs

_MNMS_AFFINE = np.diag([1.25, 1.25, 10, 1])
Change = Callable[[NDArray[np.uint8]], NDArray[np.uint8]]


def copies(runs: Sequence[Path], count: int, folder: Path) -> list[Path]:
    return [Path(shutil.copytree(runs[at % len(runs)], folder / f"run{at}")) for at in range(count)]


def more_patients(source: Path, times: int, folder: Path) -> Path:
    """Each patient under several numbers."""
    for path in source.rglob("*.*"):
        for repeat in range(1, times + 1):
            copy = folder / str(path.relative_to(source)).replace("patient", f"patient{repeat}")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    return folder


def changed(source: Path, pattern: str, change: Change, folder: Path) -> Path:
    """The label maps that match, changed, on a grid of the same extent."""
    folder.mkdir(parents=True)
    for path in sorted(source.rglob(pattern)):
        image = nib.load(path)
        copy = nib.Nifti1Image(change(np.asarray(image.dataobj).astype(np.uint8)), np.eye(4))
        copy.header.set_zooms(np.multiply(image.header.get_zooms(), image.shape) / copy.shape)
        nib.save(copy, folder / path.name)
    return folder


def ten_times_the_voxels(labels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Twice as many along x and y, and 2.5 times along z."""
    slices = (np.arange(round(2.5 * labels.shape[2])) / 2.5).astype(int)
    return labels.repeat(2, axis=0).repeat(2, axis=1)[:, :, slices]


def noise(labels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.random.default_rng(0).integers(0, 4, labels.shape, np.uint8)


def noise_and_balls(size: int, folder: Path) -> list[Path]:
    """One case on an isotropic grid: random labels, and three nested balls as their reference."""
    squares = (np.arange(size, dtype=np.float32) / size - 0.5) ** 2
    radii = np.sqrt(squares[:, None, None] + squares[:, None] + squares)
    balls = sum((radii < radius).astype(np.uint8) for radius in (0.4, 0.3, 0.2))
    for name, labels in (("run", noise(balls)), ("reference", balls)):
        (folder / name).mkdir(parents=True)
        nib.save(nib.Nifti1Image(labels, np.diag([1.5, 1.5, 1.5, 1])), folder / name / "p_ED.nii")
    return [folder / "run", folder / "reference"]


def cine_series(run: Path, reference: Path, folder: Path) -> list[Path]:
    """100 patients as M&Ms has them: 25 frames of 256 x 256 x 12 in float32, of which two are labelled."""
    paths = list(pairs([str(run), str(reference)]))
    (folder / "run").mkdir()
    for number in range(100):
        code, series = f"P{number}_sa", np.zeros((256, 256, 12, 25), np.float32, order="F")
        for at, (phase, frame) in enumerate((("ED", 24), ("ES", 9))):
            predicted, series[..., frame] = map(_on_grid_of_mnms, paths[2 * (number % 50) + at])
            nib.save(nib.Nifti1Image(predicted, _MNMS_AFFINE), folder / f"run/{code}_{phase}.nii.gz")
        (folder / "reference" / code).mkdir(parents=True)
        nib.save(nib.Nifti1Image(series, _MNMS_AFFINE), folder / f"reference/{code}/{code}_gt.nii.gz")
    return [folder / "run", folder / "reference"]


def _on_grid_of_mnms(path: Path) -> NDArray[np.uint8]:
    labels = np.uint8([0, 3, 2, 1])[np.asarray(nib.load(path).dataobj).astype(np.uint8)]
    return np.pad(labels, ((0, 256), (0, 256), (0, 12)))[:256, :256, :12].copy()


def diagnoses(n_patients: int, n_runs: int, folder: Path) -> list[Path]:
    """Runs with two units per patient, and then their reference."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)
    units = [f"p{number},{side}" for number in range(n_patients) for side in "LR"]
    labels = (random.random(len(units)) < 0.45).astype(int)
    columns = {f"run{at}": ("p_1", 1 / (1 + np.exp(-random.normal(labels - 0.5)))) for at in range(n_runs)}
    columns["reference"] = ("label", labels)
    for name, (title, values) in columns.items():
        lines = (f"{unit},{value}\n" for unit, value in zip(units, values.tolist(), strict=True))
        (folder / f"{name}.csv").write_text(f"patient,unit,{title}\n" + "".join(lines))
    return [folder / f"{name}.csv" for name in columns]


def as_seg(run: Path, reference: Path, folder: Path) -> list[Path]:
    """Both sides as DICOM SEG, by highdicom, each case with its images beside it."""
    sys.path.append(str(Path(__file__).parent.parent / "tests"))
    from dicom_inputs import seg, series, write, write_all

    for paths in pairs([str(run), str(reference)]):
        case, spacing = Path(paths[0]).name[:13], nib.load(paths[1]).header.get_zooms()
        maps = [np.asarray(nib.load(path).dataobj).astype(np.uint8) for path in paths]
        images = series(maps[0].shape, spacing, case[:10], np.eye(3))
        for side, labels in zip(("run", "reference"), maps, strict=True):
            write(seg(labels, images), folder / side / f"{case}.dcm")
            write_all(images, folder / side / case)
    return [folder / "run", folder / "reference"]


def biobank(subject: Path, count: int, folder: Path) -> Path:
    """One subject of the UK Biobank under many numbers. The files are links, so that they take no room."""
    files = sorted(subject.resolve().glob("*.nii.gz"))
    for number in range(1_000_000, 1_000_000 + count):
        (folder / str(number)).mkdir(parents=True)
        for path in files:
            (folder / str(number) / path.name).symlink_to(path)
    return folder


def distinct_copies(runs: Sequence[Path], count: int, folder: Path) -> list[Path]:
    """No two have a file with the same bytes, as each has its own time in the headers of gzip."""
    copied = copies(runs, count, folder)
    for at, run in enumerate(copied):
        for path in run.glob("*.gz"):
            data = path.read_bytes()
            path.chmod(0o644)
            path.write_bytes(data[:4] + at.to_bytes(4, "little") + data[8:])
    return copied
