"""`Scorer.add` beside mikan-rs and MONAI, case by case, on arrays that are already in memory."""

import statistics
import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import nibabel as nib
import numpy as np
from numpy.typing import NDArray
from peers.pairs import pairs

import acdc_score

N_TURNS = 7


class Case(NamedTuple):
    prediction: NDArray[np.uint8]
    truth: NDArray[np.uint8]
    spacing_mm: tuple[float, ...]


def _cases(run: Path, reference: Path) -> list[Case]:
    cases = []
    for paths in pairs([str(run), str(reference)]):
        images = [nib.load(path) for path in paths]
        arrays = (np.asarray(image.dataobj).astype(np.uint8) for image in images)
        cases.append(Case(*arrays, tuple(map(float, images[1].header.get_zooms()))))
    return cases


def _scorer(cases: list[Case]) -> Callable[[], None]:
    def work() -> None:
        scorer = acdc_score.Scorer()
        for number, (prediction, truth, spacing_mm) in enumerate(cases):
            scorer.add(prediction, truth, patient=number, phase="ED", spacing=spacing_mm)

    return work


def _mikan(cases: list[Case]) -> Callable[[], None]:
    """Its inputs are made beforehand, as are MONAI's."""
    import mikan
    import SimpleITK as sitk

    images = [[sitk.GetImageFromArray(array.T) for array in case[:2]] for case in cases]
    for pair, case in zip(images, cases, strict=True):
        for image in pair:
            image.SetSpacing(case.spacing_mm)

    def work() -> None:
        for prediction, truth in images:
            mikan.Evaluator(truth, prediction).labels([1, 2, 3]).metrics(["dice", "hd", "hd95", "assd"])

    return work


def _monai(cases: list[Case]) -> Callable[[], None]:
    import torch
    from monai.metrics import compute_dice, compute_hausdorff_distance

    one_hot = [
        [torch.from_numpy(np.stack([array == label for label in (1, 2, 3)])[None]) for array in case[:2]]
        for case in cases
    ]

    def work() -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for tensors, case in zip(one_hot, cases, strict=True):
                compute_dice(*tensors)
                compute_hausdorff_distance(*tensors, True, percentile=95, spacing=case.spacing_mm)

    return work


def print_times_per_case(run: Path, reference: Path) -> None:
    cases = _cases(run, reference)
    jobs = {"Scorer.add": _scorer(cases), "mikan-rs": _mikan(cases)}
    if find_spec("monai"):
        jobs["MONAI"] = _monai(cases)
    else:
        print("MONAI is left out. To time it too, install torch and monai.")
    for work in jobs.values():
        work()  # the first turn loads modules
    times_ms: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(N_TURNS):
        for name, work in jobs.items():
            start = time.perf_counter()
            work()
            times_ms[name].append(1000 * (time.perf_counter() - start) / len(cases))
    ours_ms = statistics.median(times_ms["Scorer.add"])
    for name, of_turns in times_ms.items():
        median_ms = statistics.median(of_turns)
        print(f"{name:12}{median_ms:8.2f} ms per case; Scorer.add takes {ours_ms / median_ms:.3f} of that")
