"""`acdc_score.metrics` beside MedPy, call by call, on real masks."""

import time
from pathlib import Path

import nibabel as nib
import numpy as np
from medpy.metric import binary
from peers.pairs import pairs

from acdc_score import metrics


def print_speedups(run: Path, reference: Path) -> None:
    calls = []
    for paths in list(pairs([str(run), str(reference)]))[::10]:
        images = [nib.load(path) for path in paths]
        for label in (1, 2, 3):
            masks = [np.asarray(image.dataobj) == label for image in images]
            calls.append((*masks, images[1].header.get_zooms()))
    for name in ("dc", "hd", "hd95", "asd", "assd"):
        seconds = []
        for module in (metrics, binary):
            start = time.perf_counter()
            for arguments in calls:
                getattr(module, name)(*arguments[: 2 if name == "dc" else 3])
            seconds.append((time.perf_counter() - start) / len(calls))
        ours, theirs = (1000 * each for each in seconds)
        print(f"{name:6}{ours:8.2f} ms, MedPy {theirs:7.2f} ms: {theirs / ours:5.1f} times as fast")
