"""Dice, HD, HD95 and ASSD of each case with mikan-rs, used as its README shows."""

import sys

import mikan
import SimpleITK as sitk
from pairs import pairs

sitk.ProcessObject.SetGlobalWarningDisplay(False)
for prediction_path, truth_path in pairs(sys.argv[1:]):
    truth, prediction = (sitk.ReadImage(path, sitk.sitkUInt8) for path in (truth_path, prediction_path))
    prediction.CopyInformation(truth)
    print(mikan.Evaluator(truth, prediction).labels([1, 2, 3]).metrics(["dice", "hd", "hd95", "assd"]))
