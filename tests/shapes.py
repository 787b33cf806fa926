"""Hearts whose measures are known from their geometry."""

from pathlib import Path

import nibabel as nib
import numpy as np
from helpers import LV, MYO, RV

PIXEL_MM = 1.5


def polar(side=96, pixel_mm=(PIXEL_MM, PIXEL_MM), centre=(0.3, -0.2)):
    """Each pixel's distance in mm and its angle in degrees, from the first axis towards the second."""
    x, y = np.meshgrid(
        *((np.arange(side) - side / 2 - shift) * step for shift, step in zip(centre, pixel_mm, strict=True)),
        indexing="ij",
    )
    return np.hypot(x, y), np.degrees(np.arctan2(y, x)) % 360


def ring(thickness_mm, radius_mm=22, septum=180, **grid):
    """One slice. The thickness is a number, or a function of the angle from the septum."""
    distance, angle = polar(**grid)
    turn = (angle - (septum or 0)) % 360
    outer_mm = radius_mm + (thickness_mm(turn) if callable(thickness_mm) else thickness_mm)
    labels = np.zeros(distance.shape, np.uint8)
    if septum is not None:
        labels[(distance < radius_mm + 35) & (np.abs((turn + 180) % 360 - 180) < 50)] = RV
    labels[distance < outer_mm] = MYO
    labels[distance < radius_mm] = LV
    return labels


def stack(thickness_mm, radius_mm=22, n_slices=6, **more):
    """It narrows towards the apex, which is the last slice."""
    return np.stack([ring(thickness_mm, radius_mm - at, **more) for at in range(n_slices)], -1)


def half_ellipse(radius_mm, length_mm, degrees=0, pixel_mm=(0.5, 0.5), side_mm=150):
    x, y = np.meshgrid(
        *(np.arange(-side_mm / 2, side_mm / 2, step) + 0.13 for step in pixel_mm), indexing="ij"
    )
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    along, across = x * cos + y * sin + length_mm / 2, y * cos - x * sin
    return np.uint8((along >= 0) & ((along / length_mm) ** 2 + (across / radius_mm) ** 2 <= 1))[..., None]


def save_series(path, frames, step=0.04, unit="sec", spacing=(PIXEL_MM, PIXEL_MM, 10)):
    image = nib.Nifti1Image(np.stack(frames, -1), np.diag([*spacing, 1]))
    image.header.set_zooms((*spacing, step))
    image.header.set_xyzt_units("mm", unit)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    nib.save(image, path)


def values_of(results, column="value"):
    """Of the one patient."""
    rows = results.tables["patients"]
    return dict(zip(rows.measure, rows[column], strict=True))
