"""How well the order of review finds errors, and how often drift is a false alarm."""

from pathlib import Path

import numpy as np

import acdc_score
from acdc_score.stats.drift import paired_changes, unpaired_changes

_TRIALS = 1000


def print_review(data: Path) -> None:
    runs, reference = sorted(data.glob("runs/unet-*")), data / "acdc/testing"
    jobs = [(run, reference, {}) for run in runs]
    jobs += [(data / "third-party/modelmix", data / "acdc/training", {"subset": True}), (runs, reference, {})]
    for run, truth, options in jobs:
        quality = acdc_score.score(run, truth, analyze=True, **options).tables["review_quality"]
        print(quality.round(3).to_string(index=False, header=False), flush=True)


def print_false_alarms(data: Path) -> None:
    """Unpaired: two draws from one cohort. Paired: each patient's two runs change places at random."""
    tables = [acdc_score.measure(data / "runs" / name).measures for name in ("unet-final", "unet-mid")]
    first, second = (table.select_dtypes("number").to_numpy() for table in tables)
    generator, alarms = np.random.default_rng(0), []
    for seed in range(_TRIALS):
        is_first = generator.random((len(first), 1)) < 0.5
        paired = paired_changes(
            np.where(is_first, first, second), np.where(is_first, second, first), 0.04, seed
        )
        unpaired = unpaired_changes(generator.choice(first, 30), generator.choice(first, 100), 0.04, seed)
        alarms.append([paired.moved.any(), unpaired.moved.any()])
    print("False alarms of drift in %, paired and unpaired:", (100 * np.mean(alarms, axis=0)).round(1))
