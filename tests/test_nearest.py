"""The search for far voxels, against SciPy's distance transform."""

import numpy as np
import pytest
from scipy.ndimage import distance_transform_edt

from acdc_score.core.nearest import distances_far


# Squared gaps on these grids fall on either side of 2**8 and 2**16, where the row sweep changes its type.
@pytest.mark.parametrize(
    "shape", [(12, 12, 9), (13, 12, 9), (182, 182, 3), (183, 182, 3), (8192, 2, 2), (2, 900, 2), (8193, 2, 2)]
)
@pytest.mark.parametrize("spacing", [(1.25, 1.25, 10.0), (1.0, 1.0, 1.0), (1.0, 1.5, 7.0)])
@pytest.mark.parametrize("scattered", [0, 1, 40])
def test_from_every_voxel(shape, spacing, scattered):
    targets = np.zeros(shape, bool, order="F")
    targets[0, 0, 0] = True
    targets[tuple(np.random.default_rng(0).integers(0, shape, (scattered, 3)).T)] = True
    expected = distance_transform_edt(~targets, sampling=spacing).ravel(order="F")
    np.testing.assert_allclose(distances_far(np.arange(targets.size), targets, spacing), expected, rtol=1e-12)
