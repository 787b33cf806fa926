"""Finds each prediction's reference in ACDC's layout, as a researcher's own script would."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path


def pairs(arguments: Sequence[str]) -> Iterator[tuple[Path, Path]]:
    """`arguments` are the runs and then the reference. A patient's ED sorts before the ES in each."""
    *runs, reference = map(Path, arguments)
    truths = sorted(reference.glob("*/*_gt.nii.gz"))
    for run in runs:
        for prediction, truth in zip(sorted(run.glob("*.nii.gz")), truths, strict=True):
            assert re.match(truth.parent.name, prediction.name), (prediction, truth)
            yield prediction, truth
