"""A k-d tree that works on one thread.

pykdtree would start OpenMP threads, and a process that forks after that, as PyTorch's data loaders do, has
children that wait for those threads for ever.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from pykdtree.kdtree import KDTree

from acdc_score import parallel
from acdc_score.arrays import Floats


def distances_to_nearest(points: Floats, targets: Floats) -> Floats:
    """From each point to the nearest of the targets."""
    tree = KDTree(targets, leafsize=16)
    with _one_thread():
        distances: Floats = tree.query(points)[0]
    return distances


def _one_thread() -> AbstractContextManager[Any]:
    return nullcontext() if parallel.is_kept_to_one else _openmp().limit(limits=1)


@cache
def _openmp() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")
