import math
import os
import sys

import numpy as np
import pytest
from helpers import in_process_of_its_own
from medpy.metric import binary
from scipy import ndimage

from acdc_score import metrics

DISTANCES = ["hd", "hd95", "asd", "assd"]
SHARES = [name for name in metrics.__all__ if name not in DISTANCES and not name.startswith("volume")]
SHAPES = [(60,), (25, 31), (14, 11, 9), (7, 8, 6, 5)]


def masks(shape, seed):
    random = np.random.default_rng(seed)
    fields = [ndimage.gaussian_filter(random.normal(size=shape), 1.2) for _ in range(2)]
    return [field > np.quantile(field, random.uniform(0.2, 0.95)) for field in fields]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("connectivity", [1, 2, 3, 4])
def test_distances_equal_medpy(shape, connectivity):
    per_axis = (0.7, 1.9, 4.3, 1.1)[: len(shape)]
    for seed, spacing in enumerate([None, 1.7, per_axis, np.array(per_axis[::-1])] * 2):
        arguments = (*masks(shape, seed), spacing, connectivity)
        for name in DISTANCES:
            assert getattr(metrics, name)(*arguments) == pytest.approx(
                getattr(binary, name)(*arguments), abs=1e-9
            )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", SHARES)
def test_shares_equal_medpy(shape, name):
    pair = masks(shape, 1)
    assert getattr(metrics, name)(*pair) == pytest.approx(getattr(binary, name)(*pair), abs=1e-12)


@pytest.mark.filterwarnings("ignore:The result holds fractions")
def test_any_value_but_zero_is_inside_and_inputs_are_left_alone():
    first, second = masks((14, 11, 9), 2)
    odd = np.asfortranarray(first * -0.25), (second * 256).tolist()
    assert metrics.hd95(*odd) == pytest.approx(binary.hd95(first, second))
    assert metrics.dc(*odd) == pytest.approx(binary.dc(first, second))
    before = first.copy()
    metrics.hd(first, second)
    assert (first == before).all()


def test_empty_masks():
    blank, full = np.zeros((3, 4)), np.ones((3, 4))
    for name in DISTANCES:
        distance = getattr(metrics, name)
        assert distance(blank, full, (2, 3)) == distance(full, blank, (2, 3)) == math.hypot(6, 12)
        assert distance(blank, blank) == 0
    for share in (metrics.dc, metrics.jc, metrics.recall, metrics.precision):
        assert share(blank, full) == 0
        assert share(full, blank) == 0
        assert share(blank, blank) == 1


@pytest.mark.parametrize("name", metrics.__all__)
def test_unequal_shapes_do_not_broadcast(name):
    with pytest.raises(ValueError, match="shape"):
        getattr(metrics, name)(np.ones((4, 4, 1)), np.ones((4, 4, 3)))


@pytest.mark.parametrize("spacing", [0, -1, (1, 2, 3), (1, math.nan)])
def test_bad_spacing_is_refused(spacing):
    with pytest.raises(ValueError, match="voxelspacing"):
        metrics.hd(np.ones((2, 2)), np.ones((2, 2)), spacing)


def test_true_bytes_of_255():
    first, second = masks((25, 31), 2)
    odd = [(mask * np.uint8(255)).view(bool) for mask in (first, second)]
    for name in ("dc", "hd", "assd"):
        assert getattr(metrics, name)(*odd) == pytest.approx(getattr(binary, name)(first, second))


@pytest.mark.parametrize("name", ["hd", "hd95", "asd", "assd", "obj_asd", "obj_assd"])
def test_axes_of_length_one_are_dropped(name):
    flat = masks((25, 31), 2)
    expected = getattr(binary, name)(*flat, (2, 3))
    for spacing in ((9, 2, 3), (2, 3)):
        assert getattr(metrics, name)(*(mask[None] for mask in flat), spacing) == pytest.approx(expected)


FORKED = """
import multiprocessing, numpy as np
from acdc_score import metrics
near, far = np.zeros((2, 90, 90, 5), bool)
near[:9, :9, 1], far[80:89, :9, 1] = True, True
metrics.hd(near, far)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(metrics.hd, (near, far)).get(60))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_forked_child_works_after_its_parent_has():
    environment = os.environ | {"OMP_NUM_THREADS": "4"}
    assert in_process_of_its_own("-c", FORKED, command=[sys.executable], env=environment).out == "80.0\n"


@pytest.mark.parametrize("seed", range(40))
def test_objects_and_volumes_as_medpy(seed):
    random = np.random.default_rng(seed)
    shape, connectivity = [(14, 15), (7, 8, 6)][seed % 2], 1 + seed // 2 % 2
    result, reference = random.random((2, *shape)) < [0.35, 0.15][seed % 2]
    spacing = random.uniform(0.5, 3, len(shape))
    for name, more in {
        **dict.fromkeys(("ravd", "volume_correlation", "volume_change_correlation"), ()),
        **dict.fromkeys(("obj_tpr", "obj_fpr"), (connectivity,)),
        **dict.fromkeys(("obj_asd", "obj_assd"), (spacing, connectivity)),
    }.items():
        ours, theirs = (
            getattr(module, name)(result, reference, *more) for module in (metrics.binary, binary)
        )
        np.testing.assert_allclose(ours, theirs, err_msg=name)


def test_it_has_all_of_medpys_names():
    theirs = {
        name for name, value in vars(binary).items() if getattr(value, "__module__", "") == binary.__name__
    }
    assert set(metrics.__all__) == {name for name in theirs if not name.startswith("_")}


@pytest.mark.parametrize(
    ("values", "fix"),
    [([0, 0.2, 0.9], "> 0.5"), ([0.3] * 3, "> 0.5"), ([0, 1, 2], "== LABEL"), ([0, 1, np.nan], "NaN")],
)
def test_what_is_no_mask_is_refused_with_the_fix(values, fix):
    for pair in ((values, [0, 0, 255]), ([0, 0, 255], values)):
        with pytest.raises(ValueError, match=fix):
            metrics.dc(*map(np.array, pair))
