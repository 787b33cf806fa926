"""Masks that were saved as pictures: in flat colours, or one per slice and frame."""

from pathlib import Path

import numpy as np
import pytest
from helpers import LABELS, assert_as_medpy, heart, moved, save
from PIL import Image

from acdc_score import UnusableReferenceError, score
from acdc_score.options.parsing import parse_options
from acdc_score.pairing.reference import open_reference

COLOURS = np.uint8([[0, 0, 0], [0, 255, 0], [255, 255, 255], [255, 0, 0]])


def save_slices(folder, name, labels, as_picture=Image.fromarray):
    Path(folder).mkdir(exist_ok=True)
    for number in range(labels.shape[2]):
        as_picture(labels[:, :, number].T).save(Path(folder, name.format(number)))


def with_palette(plane):
    """Its indices are not the labels."""
    picture = Image.fromarray(np.uint8([2, 3, 0, 1])[plane])
    picture.putpalette(COLOURS[[2, 3, 0, 1]].ravel().tolist())
    return picture


def with_clear_background(plane):
    return Image.fromarray(
        np.dstack([COLOURS[plane] | np.uint8(9 * (plane == 0))[..., None], np.uint8(255 * (plane > 0))])
    )


@pytest.mark.parametrize("as_picture", [with_palette, with_clear_background])
def test_masks_in_flat_colours(as_picture):
    save_slices("truth", "a_slice_{}.png", heart(), lambda plane: Image.fromarray(COLOURS[plane]))
    save_slices("run", "a_slice_{}.png", moved(heart()), as_picture)
    with pytest.raises(
        UnusableReferenceError, match=r"in colour, with #00ff00, #ff0000, #ffffff.* --labels lv=#"
    ):
        score("run", "truth")
    results = score("run", "truth", labels="lv=#FF0000,rv=#00ff00,myo=#ffffff")
    assert_as_medpy(results, moved(heart()), heart(), LABELS, None)
    assert results.manifest["runs"]["run"]["reading"]["labels"] == "rv=#00ff00,lv=#ff0000,myo=#ffffff"


def test_slices_whose_number_comes_before_the_frame():
    for frame, size in ((29, 4), (10, 0)):
        for folder, labels in (("truth", heart(size)), ("run", moved(heart(size)))):
            save_slices(folder, f"A05_slice{{:03}}_frame{frame:03}-mask.png", labels)
    results = score("run", "truth")
    assert set(results.cases.patient) == {"A05"}
    assert_as_medpy(results, moved(heart(4)), heart(4), LABELS, None, phase="ED")


@pytest.mark.parametrize("passed", ["Dataset001/labelsTr", "Dataset001"])
def test_nnunet_s_images_are_found_beside_its_labels(passed):
    save("Dataset001/labelsTr/case_7.nii.gz", heart())
    image = save("Dataset001/imagesTr/case_7_0000.nii.gz", heart() + 50)
    (expected,) = open_reference(passed, parse_options("score")).expected
    assert Path(expected.images["single"].entry.on_disk).samefile(image)
