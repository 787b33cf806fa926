"""Ways to damage one thing of one subject. Each takes a seeded generator, and says which forms it suits."""

import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pydicom
import SimpleITK as sitk
from conformance.cohort import AFFECTED, SPACING_MM
from conformance.forms import FORMS
from helpers import LV, MYO, RV

WITH_MAPS = tuple(form for form in FORMS if form != "table")
OF_MAPS, OF_FILES = {}, {}


def damage(kind, *forms):
    def register(function):
        kind[function.__name__] = function, forms
        return function

    return register


def _case(random):
    return AFFECTED, random.choice(["ED", "ES"])


@damage(OF_MAPS, *FORMS)
def phases_exchanged(maps, _random):
    maps[AFFECTED, "ED"], maps[AFFECTED, "ES"] = maps[AFFECTED, "ES"], maps[AFFECTED, "ED"]


@damage(OF_MAPS, *WITH_MAPS)
def one_phase_twice(maps, random):
    maps[AFFECTED, "ED"] = maps[AFFECTED, "ES"] = maps[_case(random)]


@damage(OF_MAPS, *WITH_MAPS)
def slice_blank(maps, random):
    maps[_case(random)][:, :, random.integers(2, 6)] = 0


@damage(OF_MAPS, *WITH_MAPS)
def structure_lost_in_a_slice(maps, random):
    plane = maps[_case(random)][:, :, random.integers(2, 6)]
    plane[plane == random.choice([LV, RV, MYO])] = 0


@damage(OF_MAPS, *(form for form in WITH_MAPS if form != "seg"))
def map_blank(maps, random):
    maps[_case(random)][:] = 0


@damage(OF_MAPS, *WITH_MAPS)
def structure_lost(maps, random):
    labels = maps[_case(random)]
    labels[labels == random.choice([LV, RV, MYO])] = 0


@damage(OF_MAPS, *WITH_MAPS)
def labels_exchanged(maps, random):
    case, order = _case(random), random.choice([[0, LV, MYO, RV], [0, RV, LV, MYO], [0, MYO, RV, LV]])
    maps[case] = np.uint8(order)[maps[case]]


@damage(OF_MAPS, *(form for form in WITH_MAPS if form not in ("seg", "cines")))
def image_cut(maps, random):
    case = _case(random)
    maps[case] = maps[case][: random.integers(40, 54)]


def _file_of(folder, random):
    paths = (
        path for path in sorted(folder.rglob(f"{AFFECTED}*")) if path.is_file() and "_LA_" not in path.name
    )
    paths = [path for path in paths if "_slice_" not in path.name or path.stem[-1] in "2345"]
    return paths[random.integers(len(paths))]


@damage(OF_FILES, *WITH_MAPS)
def file_lost(folder, random):
    _file_of(folder, random).unlink()


@damage(OF_FILES, *WITH_MAPS)
def file_cut_short(folder, random):
    data = (path := _file_of(folder, random)).read_bytes()
    path.write_bytes(data[: int(len(data) * random.uniform(0, 0.95))])


@damage(OF_FILES, *WITH_MAPS)
def name_misspelt(folder, random):
    path = _file_of(folder, random)
    path.rename(path.with_name(path.name.replace("_E", "_F").replace("_gt", "_tg")))


@damage(OF_FILES, "nifti", "nrrd", "arrays", "seg", "views")
def file_of_the_other_phase_beside_it(folder, random):
    path = _file_of(folder, random)
    (folder / "a").mkdir(), (folder / "b").mkdir()
    other = path.name.replace("_ED", "_XX").replace("_ES", "_ED").replace("_XX", "_ES")
    shutil.copy(path.with_name(other), folder / "a" / path.name)
    path.rename(folder / "b" / path.name)


@damage(OF_FILES, "nifti", "probabilities", "views", "nrrd", "arrays", "cines")
def voxel_size_wrong(folder, random):
    path = _file_of(folder, random)
    # A cine has no second header to contradict it, so only sizes that fit no heart can be noticed there.
    scales = [
        [1, 1, 1 / 8],
        [1e-3] * 3,
        [4, 4, 1],
        *([[1, 1, 0.5], [1.2, 1.2, 1]] if "_gt" not in path.name else []),
    ]
    spacing = np.multiply(SPACING_MM, scales[random.integers(len(scales))])
    if path.suffix == ".npz":
        np.savez(path, seg=np.load(path)["seg"], spacing=spacing[::-1])
    elif path.suffix == ".nrrd":
        (image := sitk.ReadImage(path)).SetSpacing(spacing)
        sitk.WriteImage(image, path)
    else:
        image = nib.load(path)
        affine = image.affine @ np.diag([*spacing / SPACING_MM, 1])
        nib.save(nib.Nifti1Image(np.asarray(image.dataobj), affine), path)


@damage(OF_FILES, "nifti", "probabilities", "views", "cines")
def header_lost(folder, random):
    path = _file_of(folder, random)
    nib.save(nib.Nifti1Image(np.asarray(nib.load(path).dataobj), np.eye(4)), path)


@damage(OF_FILES, "cines")
def frame_half_drawn(folder, random):
    (folder / AFFECTED / "Info.cfg").unlink()
    image = nib.load(path := _file_of(folder, random))
    voxels = np.asarray(image.dataobj)
    voxels[:, :, 3:, random.integers(voxels.shape[3])] = 0
    nib.save(nib.Nifti1Image(voxels, image.affine), path)


def _of_contours(change):
    def changed(folder, random):
        dataset = pydicom.dcmread(path := _file_of(folder, random))
        contours = dataset.ROIContourSequence[int(random.integers(3))].ContourSequence
        change(contours, int(random.integers(2, 5)))
        dataset.save_as(path)

    changed.__name__ = change.__name__
    return damage(OF_FILES, "rtstruct")(changed)


@_of_contours
def contour_twice(contours, at):
    contours.append(contours[at])


@_of_contours
def contour_lost(contours, at):
    del contours[at]


@_of_contours
def contour_open(contours, at):
    contours[at].ContourGeometricType = "OPEN_PLANAR"
    contours[at].ContourData = contours[at].ContourData[: len(contours[at].ContourData) // 6 * 3]


@_of_contours
def contour_on_the_next_slice(contours, at):
    points = np.reshape(contours[at].ContourData, (-1, 3)).astype(float) + np.array([0, 0, SPACING_MM[2]])
    contours[at].ContourData = points.round(4).ravel().tolist()


def _of_cells(change):
    def changed(folder, random):
        cells = pd.read_csv(folder / "volumes.csv", index_col=0).round(6).astype(object)
        column = random.choice(cells.columns)
        change(cells, column)
        cells.to_csv(folder / "volumes.csv")

    changed.__name__ = change.__name__
    return damage(OF_FILES, "table")(changed)


@_of_cells
def cell_is_a_code(cells, column):
    cells.loc[AFFECTED, column] = -99


@_of_cells
def cell_of_the_other_phase(cells, _column):
    cells.loc[AFFECTED, "LV ESV (ml)"] = cells.loc[AFFECTED, "LV EDV (ml)"]


@_of_cells
def cell_in_litres(cells, column):
    cells.loc[AFFECTED, column] /= 1000


@_of_cells
def cell_in_cubic_mm(cells, column):
    cells.loc[AFFECTED, column] *= 1000


@_of_cells
def column_in_litres(cells, column):
    cells[column] /= 1000


@_of_cells
def row_twice(cells, column):
    cells.loc[AFFECTED.upper()] = cells.loc[AFFECTED] * 1.1
