"""Boxes, areas and pieces of masks, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import ndimage

from acdc_score.geometry.contours import filled
from acdc_score.geometry.grids import Grid, cropped_map, occupied_box
from acdc_score.geometry.overlap import areas_by_code, areas_of, code_counts, contacts, pair_counts
from acdc_score.geometry.pieces import runs_of


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


LAYOUTS = {
    "c": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "reversed": lambda array: array[::-1].copy()[::-1],
    "strided": lambda array: array.repeat(2, -1)[..., ::2],
    "read-only": read_only,
    "floats": lambda array: array.astype(np.float32),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "shape", [(1,), (77,), (1, 40), (33, 9), (7, 1, 5), (41, 38, 6), (3, 4, 5, 6)], ids=str
)
def test_the_box_round_the_labelled_voxels(layout, shape):
    random = np.random.default_rng(0)
    assert occupied_box(LAYOUTS[layout](np.zeros(shape, np.uint8))) is None
    for n_voxels in (1, 2, 3, 10, 500) * 6:
        voxels, places = np.zeros(shape, np.uint8), random.integers(0, shape, (n_voxels, len(shape)))
        voxels[tuple(places.T)] = random.choice([1, 2, 128, 255], n_voxels)
        assert occupied_box(LAYOUTS[layout](voxels)) == tuple(map(slice, places.min(0), places.max(0) + 1))


@pytest.mark.parametrize("shape", [(0, 4, 4), (3, 0, 4), (5, 7, 3), (2, 300, 300)], ids=str)
@pytest.mark.parametrize("share", [0.1, 1])
def test_the_area_of_each_slice(shape, share):
    codes = (np.random.default_rng(0).random(shape) < share) * np.uint8(200)
    for slices in (codes, codes != 0, read_only(codes), np.asfortranarray(codes)):
        assert areas_of(slices).tolist() == np.count_nonzero(codes, axis=(1, 2)).tolist()


SHAPES = [(0, 0, 0), (1, 1, 1), (5, 1, 3), (17, 33, 4), (500, 3, 2), (2, 3, 500)]


def some_codes(shape, is_uniform):
    """Uniform ones fill the counters of 8 bits that C has."""
    codes = np.random.default_rng(0).choice(np.uint8([0, 1, 2, 3, 255]), shape)
    return np.full_like(codes, 3) if is_uniform else codes


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("is_uniform", [False, True])
def test_the_voxels_of_each_code(shape, is_uniform):
    codes = some_codes(shape, is_uniform)
    for voxels in (codes, np.asfortranarray(codes), read_only(codes)):
        assert code_counts(voxels, 4) == np.bincount(codes.ravel(), minlength=5)[1:5].tolist()
        by_slice = [(codes == code).sum(axis=(1, 2)).tolist() for code in (3, 255, 0)]
        assert areas_by_code(voxels, (3, 255, 0)).tolist() == by_slice


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("is_uniform", [False, True])
@pytest.mark.parametrize("axis", range(3))
def test_the_neighbours_that_hold_two_codes(shape, is_uniform, axis):
    codes = some_codes(shape, is_uniform)
    along = np.moveaxis(codes, axis, 0)
    lower, higher = np.minimum(along[1:], along[:-1]), np.maximum(along[1:], along[:-1])
    for pair in ((1, 3), (3, 1), (3, 3), (0, 255)):
        expected = ((lower == min(pair)) & (higher == max(pair))).sum()
        assert contacts(codes, axis, *pair) == expected
        assert contacts(np.asfortranarray(codes), axis, *pair) == expected


def images():
    random = np.random.default_rng(0)
    for share in np.linspace(0, 1, 40):
        yield np.pad(random.random(random.integers(1, 40, 2)) < share, 1)


@pytest.mark.parametrize("touch_diagonally", [False, True])
def test_each_piece_is_one_of_scipys(touch_diagonally):
    for mask in images():
        numbers, total = ndimage.label(mask, ndimage.generate_binary_structure(2, 1 + touch_diagonally))
        runs = runs_of(mask.ravel(), [mask.shape[1]], touch_diagonally)
        firsts = np.flatnonzero(runs.is_first)
        assert len(firsts) == total
        for number, first in enumerate(firsts, 1):
            piece = runs.painted(runs.pieces == first, mask.size).reshape(mask.shape)
            assert np.array_equal(piece, numbers == number)
            assert runs.sizes[first] == np.count_nonzero(piece)


def test_holes_are_filled_as_scipy_fills_them():
    for mask in images():
        assert np.array_equal(filled(mask), ndimage.binary_fill_holes(mask))


def test_the_voxels_of_each_pair_of_codes():
    random, grid = np.random.default_rng(0), Grid((30, 20, 5), (1.0,) * 3, ())
    for _ in range(20):
        first, second = (random.integers(0, n, (10, 20, 5), np.uint8).repeat(3, 0) for n in (3, 5))
        first[: random.integers(30)] = second[:, random.integers(20) :] = 0
        found = pair_counts(cropped_map(first, grid), cropped_map(second, grid), (3, 5))
        expected = [[np.sum((first == row) & (second == column)) for column in range(5)] for row in (1, 2)]
        assert found.tolist() == [[0] * 5, *expected]
