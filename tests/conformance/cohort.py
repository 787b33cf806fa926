"""One synthetic cohort. Its hearts are boxes, so each measure is a product of their sides."""

import math
from typing import NamedTuple

import numpy as np
from helpers import LV, MYO, RV

SHAPE, SPACING_MM, ORIGIN_MM = (84, 60, 10), (1.5, 1.25, 8.0), (10.0, 20.0, 30.0)
VOXEL_ML = 0.015
SUBJECTS = ("patient001", "patient002", "patient003")
AFFECTED = SUBJECTS[1]  # by a fault
_LV_SLICES, _RV_SLICES, _RV_HEIGHT = 7, 6, 40


class Heart(NamedTuple):
    """The sides of its boxes, in voxels. The wall runs round the LV in each of its slices."""

    lv_width: int
    lv_height: int
    wall: int
    rv_width: int
    has_lv: bool = True

    def labels(self):
        labels = np.zeros(SHAPE, np.uint8)
        x, y, wall = 34, 12, self.wall
        right, bottom, slices = x + self.lv_width, y + self.lv_height, slice(1, 1 + _LV_SLICES)
        labels[x - wall - self.rv_width : x - wall, 8 : 8 + _RV_HEIGHT, 1 : 1 + _RV_SLICES] = RV
        labels[x - wall : right + wall, y - wall : bottom + wall, slices] = MYO
        labels[x:right, y:bottom, slices] = LV * self.has_lv
        return labels

    def volumes_ml(self):
        cavity = self.lv_width * self.lv_height
        ring = (self.lv_width + 2 * self.wall) * (self.lv_height + 2 * self.wall) - cavity
        return {
            "lv": cavity * _LV_SLICES * VOXEL_ML * self.has_lv,
            "rv": self.rv_width * _RV_HEIGHT * _RV_SLICES * VOXEL_ML,
            "myo": ring * _LV_SLICES * VOXEL_ML,
        }


def _cohort(extra):
    hearts = {}
    for at, subject in enumerate(SUBJECTS):
        hearts[subject, "ED"] = Heart(32 + 2 * at + extra, 36, 5, 24 + at - extra)
        hearts[subject, "ES"] = Heart(22 + at + 2 * extra, 25, 7, 12 + at)
    return hearts


_RUN = _cohort(1)
# By subject and phase.
COHORTS = {
    "reference": _cohort(0),
    "run": _RUN,
    "lost-map": {case: heart for case, heart in _RUN.items() if case != (AFFECTED, "ES")},
    "lost-subject": {case: heart for case, heart in _RUN.items() if case[0] != AFFECTED},
    "empty-lv": _RUN | {(AFFECTED, "ES"): _RUN[AFFECTED, "ES"]._replace(has_lv=False)},
}


def measures_of(hearts):
    """By subject and measure. One that needs a lost map is NaN."""
    measures = {}
    for subject in SUBJECTS:
        ed, es = (
            hearts[subject, phase].volumes_ml()
            if (subject, phase) in hearts
            else dict.fromkeys(("lv", "rv", "myo"), math.nan)
            for phase in ("ED", "ES")
        )
        measures |= {(subject, "myo_mass"): 1.05 * ed["myo"], (subject, "myo_esv"): es["myo"]}
        for side in ("lv", "rv"):
            measures[subject, f"{side}_edv"], measures[subject, f"{side}_esv"] = ed[side], es[side]
            measures[subject, f"{side}_sv"] = ed[side] - es[side]
            measures[subject, f"{side}_ef"] = 100 * (1 - es[side] / ed[side])
    return measures
