"""Surfaces and their distances, against SciPy's erosion and distance transform."""

import math

import numpy as np
import pytest
from scipy import ndimage

from acdc_score.geometry import distances
from acdc_score.geometry.distances import Distances, farthest_voxel
from acdc_score.geometry.grids import Grid, cropped_map
from acdc_score.geometry.surface import surfaces_of

# Rows end before, at and after the end of a word of 64 bits, counting the margin of two.
SHAPES = [(5, 6, 4), (61, 9, 3), (62, 9, 3), (63, 9, 3), (127, 30, 2), (2, 200, 7), (300, 2, 2), (3, 3, 150)]
SPACINGS = [
    (1.25, 1.25, 10.0),
    (1.0, 1.0, 1.0),
    (1.1, 1.5, 7.0),
    (8.0, 1.3, 1.3),
    (1.3, 8.0, 1.3),
    (1e-6, 1e6, 1.0),
]


@pytest.fixture(params=["search", "transform"])
def route(request, monkeypatch):
    monkeypatch.setattr(distances, "_LOOKUPS_PER_VOXEL", 10**9 if request.param == "search" else -1)


def surface(mask, spacing, connectivity=1):
    return surfaces_of(cropped_map(mask.view(np.uint8), Grid(mask.shape, spacing, ())), [(1,)], connectivity)[
        0
    ]


def outline(mask, connectivity=1):
    return mask & ~ndimage.binary_erosion(mask, ndimage.generate_binary_structure(mask.ndim, connectivity))


def scattered(random, shape):
    """From one voxel to nearly all, in a part of the grid."""
    mask = np.zeros(shape, bool)
    box = tuple(slice(low, high + 1) for low, high in np.sort(random.integers(0, shape, (2, len(shape))).T))
    mask[box] = random.random(mask[box].shape) < random.choice([0, 0.01, 0.3, 0.95])
    mask[tuple(random.integers(0, shape))] = True
    return mask


def assert_equals_scipy(masks, spacing, connectivity=1):
    found = Distances(*(surface(mask, spacing, connectivity) for mask in masks), spacing)
    outlines = [outline(mask, connectivity) for mask in masks]
    for lengths, (start, target) in zip(found.directions, (outlines, outlines[::-1]), strict=True):
        expected = np.sort(ndimage.distance_transform_edt(~target, spacing)[start])
        np.testing.assert_allclose(lengths.values.repeat(lengths.counts), expected, rtol=1e-12)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("spacing", SPACINGS[:-1], ids=str)
def test_in_three_dimensions(route, shape, spacing):
    random = np.random.default_rng(0)
    for _ in range(8):
        assert_equals_scipy([scattered(random, shape) for _ in range(2)], spacing)


@pytest.mark.parametrize("shape", [(9,), (700,), (70, 40), (2, 300), (6, 5, 4, 7), (3, 4, 3, 4, 3)], ids=str)
@pytest.mark.parametrize("connectivity", [1, 2, 3])
def test_in_other_dimensions(route, shape, connectivity):
    random = np.random.default_rng(1)
    for _ in range(8):
        spacing = tuple(random.choice([0.7, 1.5, 9.0], len(shape)).tolist())
        assert_equals_scipy([scattered(random, shape) for _ in range(2)], spacing, connectivity)


@pytest.mark.parametrize("spacing", SPACINGS, ids=str)
def test_each_distance_is_the_least_of_all_pairs(route, spacing):
    random = np.random.default_rng(2)
    for _ in range(20):
        masks = [scattered(random, (70, 6, 4)) for _ in range(2)]
        starts, targets = (np.argwhere(outline(mask)) for mask in masks)
        expected = np.linalg.norm((starts[:, None] - targets) * spacing, axis=2).min(axis=1)
        found = Distances(*(surface(mask, spacing) for mask in masks), spacing).from_prediction
        np.testing.assert_allclose(found.values.repeat(found.counts), np.sort(expected), rtol=1e-12)


@pytest.mark.parametrize("spacing", [(1.3671, 1.3671, 10.0), (10.0, 1.3671, 1.3671), (1.3671,) * 3], ids=str)
def test_offsets_of_equal_length_tie_to_the_last_bit(route, spacing):
    lengths, first = set(), int(spacing[0] != spacing[1])
    for offset in ((0, 65), (16, 63), (25, 60), (33, 56), (39, 52), (65, 0)):
        start, target = np.zeros((2, 66, 66, 66), bool)
        start[0, 0, 0] = target[tuple(np.roll((*offset, 0), first))] = True
        lengths.add(Distances(surface(start, spacing), surface(target, spacing), spacing).pooled.largest)
    assert list(lengths) == [pytest.approx(65 * 1.3671)]


@pytest.mark.parametrize("offset", [(2040, 2039), (4097, 1), (1, 4097), (3001, 2999)], ids=str)
def test_a_gap_whose_square_no_float_holds_is_exact(route, offset):
    start, target = np.zeros((2, offset[0] + 1, offset[1] + 1), bool)
    start[0, 0] = target[offset] = True
    found = Distances(surface(start, (1.0, 1.0)), surface(target, (1.0, 1.0)), (1.0, 1.0))
    assert found.pooled.values.tolist() == [math.sqrt(offset[0] ** 2 + offset[1] ** 2)]


@pytest.mark.parametrize("spacing", SPACINGS[:-1], ids=str)
def test_the_farthest_voxel_is_placed_on_the_grid(route, spacing):
    target = np.zeros((20, 30, 9), bool)
    target[4:9, 10:14, 2:5] = True
    start = target.copy()
    start[9, 11, 3] = start[17, 3, 8] = True
    length, voxel = farthest_voxel(surface(start, spacing), surface(target, spacing), spacing)
    assert length == pytest.approx(np.linalg.norm(np.multiply((9, 7, 4), spacing)))
    assert voxel == [17, 3, 8]
    assert farthest_voxel(surface(target, spacing), surface(target, spacing), spacing) is None


def test_the_search_gives_up_where_most_voxels_are_far(monkeypatch):
    transformed, transform = [], distances._by_transform
    monkeypatch.setattr(distances, "_by_transform", lambda *given: transformed.append(1) or transform(*given))
    radius = np.linalg.norm(np.indices((60, 60, 60)) - 30, axis=0)
    assert_equals_scipy([radius < 27, radius < 28], (1.0, 1.0, 1.0))
    assert not transformed
    assert_equals_scipy([np.random.default_rng(0).random(radius.shape) < 0.5, radius < 28], (1.0, 1.0, 1.0))
    assert transformed == [1]
