"""The Hausdorff distance from points to triangles, between marching-cubes surfaces, as in the ACDC paper."""

from typing import NamedTuple

import igl
import numpy as np
from numpy.typing import NDArray
from skimage.measure import marching_cubes

from acdc_score.arrays import Floats
from acdc_score.geometry.grids import LabelMap, box_round
from acdc_score.geometry.kd_tree import distances_to_nearest

_FIRST_MEASURED = 64


class _Mesh(NamedTuple):
    vertices_mm: Floats
    triangles: NDArray[np.int64]


def mesh_hausdorff_mm(prediction: LabelMap, reference: LabelMap) -> float:
    """The Hausdorff distance between the meshes of two maps. Each holds one structure, and is not blank."""
    meshes = [_mesh_of(prediction), _mesh_of(reference)]
    fewest = min(len(mesh.vertices_mm) for mesh in meshes)
    largest_mm = 0.0
    for start, target in (meshes, meshes[::-1]):
        # On a tie both are subdivided, which keeps the distance symmetric.
        points = _subdivided_vertices(start) if len(start.vertices_mm) == fewest else start.vertices_mm
        largest_mm = _largest_distance_mm(points, target, at_least_mm=largest_mm)
    return largest_mm


def _mesh_of(structure: LabelMap) -> _Mesh:
    # The margin closes the surface where the structure meets the image's edge.
    padded = structure.within(box_round(structure, structure, (1, 1, 1)))
    vertices, triangles, _, _ = marching_cubes(padded, 0.5)
    vertices_mm = (vertices.astype(np.float64) + structure.corner - 1) * structure.grid.spacing_mm
    return _Mesh(np.ascontiguousarray(vertices_mm), np.ascontiguousarray(triangles, np.int64))


def _subdivided_vertices(mesh: _Mesh) -> Floats:
    """The vertices and the middle of each edge. Such a subdivision leaves the surface where it is."""
    starts, ends = mesh.triangles.ravel(), np.roll(mesh.triangles, 1, axis=1).ravel()
    # A closed surface has each edge once in each direction.
    once = starts < ends
    middles = (mesh.vertices_mm[starts[once]] + mesh.vertices_mm[ends[once]]) / 2
    return np.concatenate([mesh.vertices_mm, middles])


def _largest_distance_mm(points: Floats, mesh: _Mesh, at_least_mm: float) -> float:
    """The largest distance from a point to the mesh, or `at_least_mm` if that is larger.

    The mesh is no further than its nearest vertex, so only points far from all vertices need measuring.
    """
    bounds_mm = distances_to_nearest(points, mesh.vertices_mm)
    if bounds_mm.max() <= at_least_mm:
        return at_least_mm
    tree = igl.AABB()
    tree.init(*mesh)
    furthest_first = np.argsort(-bounds_mm)
    for batch in np.split(furthest_first, [_FIRST_MEASURED]):
        if (candidates := batch[bounds_mm[batch] > at_least_mm]).size:
            squared = tree.squared_distance(*mesh, points[candidates])[0]
            at_least_mm = max(at_least_mm, float(np.sqrt(squared.max())))
    return at_least_mm
