"""Dice, HD, HD95 and ASSD of each case with MedPy."""

import sys

import nibabel as nib
import numpy as np
from medpy.metric import binary
from pairs import pairs

for prediction_path, truth_path in pairs(sys.argv[1:]):
    images = nib.load(prediction_path), nib.load(truth_path)
    volumes, spacing_mm = [np.asarray(image.dataobj) for image in images], images[1].header.get_zooms()
    for label in (1, 2, 3):
        masks = [volume == label for volume in volumes]
        print(
            binary.dc(*masks), *(each(*masks, spacing_mm) for each in (binary.hd, binary.hd95, binary.assd))
        )
