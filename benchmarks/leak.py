"""What a participant can learn of one hidden patient from the public means, as `host` rounds them.

The first submission is a real run without that patient's LV. Each further one draws a box round that LV,
a little larger every time. A box of B voxels that holds an LV of V scores Dice 2V / (V + B), so each mean
narrows down V. The participant is granted the smallest box that holds the LV, which it could not know.
"""

from pathlib import Path

import nibabel as nib
import numpy as np

import acdc_score
from acdc_score.hosting.judging import n_hidden_digits

SUBMISSIONS = (2, 5, 10, 50)


def estimated_ml(
    true_ml: float, box_ml: float, others_dice: float, n_patients: int, n_submissions: int
) -> float:
    """The middle of the volumes that agree with every mean."""
    boxes_ml = box_ml * np.linspace(1, 1.6, n_submissions - 1)

    def dice(volumes_ml: np.ndarray) -> np.ndarray:
        return np.c_[0 * volumes_ml, 2 * volumes_ml[:, None] / (volumes_ml[:, None] + boxes_ml)]

    decimals = 3 - n_hidden_digits(n_patients)
    published = np.round((others_dice + dice(np.array([true_ml]))[0]) / n_patients, decimals)
    candidates_ml = np.linspace(0, box_ml, 20_001)
    implied = published - dice(candidates_ml) / n_patients
    possible = candidates_ml[np.ptp(implied, axis=1) <= 10**-decimals + 1e-6]
    return float(possible[[0, -1]].mean())


def print_leak(run: Path, reference: Path) -> None:
    results = acdc_score.score(run, reference, resamples=1)
    rows = results.cases.query("structure == 'LV'")
    boxes_ml = []
    for path in sorted(reference.glob("*/*_gt.nii.gz")):
        image = nib.load(path)
        sides = np.ptp(np.argwhere(np.asarray(image.dataobj) == 3), axis=0) + 1
        boxes_ml.append(np.prod(sides * image.header.get_zooms()) / 1000)
    true_ml, dice = (rows[name].to_numpy().reshape(-1, 2) for name in ("reference_volume_ml", "dice"))

    def errors(volumes_ml: np.ndarray) -> str:
        ef_error = 100 * (volumes_ml[:, 1] / volumes_ml[:, 0] - true_ml[:, 1] / true_ml[:, 0])
        return (
            f"EDV {np.median(abs(volumes_ml - true_ml)[:, 0]):5.1f} ml, EF "
            f"{np.median(abs(ef_error)):4.1f} points"
        )

    print(f"{'median error of the run itself':42}{errors(rows.volume_ml.to_numpy().reshape(-1, 2))}")
    for n_patients in (50, 10):
        for n_submissions in SUBMISSIONS:
            found = np.zeros_like(true_ml)
            for (at, phase), box_ml in zip(np.ndindex(true_ml.shape), boxes_ml, strict=True):
                others = np.roll(dice[:, phase], -at)[1:n_patients].sum()
                found[at, phase] = estimated_ml(true_ml[at, phase], box_ml, others, n_patients, n_submissions)
            print(f"{f'{n_patients} patients, {n_submissions} submissions':42}{errors(found)}")
