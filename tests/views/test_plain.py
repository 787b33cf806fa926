"""`show` for a paper: --plain, --slices, and the best, median and worst case."""

import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from helpers import GOOD, LV, POOR, REFERENCE, SVG, outlines_of, paint_of, save
from pypdf import PdfReader

import acdc_score

THREE = "--case", "best", "--case", "median", "--case", "worst", "--slices", "base,middle,apex", "--plain"


def words():
    return [text.text for text in ET.parse("out.svg").iter(SVG + "text")]


def test_three_cases_on_one_page(cli):
    ended = cli("show", POOR, GOOD, REFERENCE, *THREE, "-o", "out.pdf")
    dice = acdc_score.score(POOR, REFERENCE).cases.groupby(["patient", "phase"]).dice.mean().sort_values()
    for place, at in (("best", -1), ("median", 9), ("worst", 0)):
        told = (
            f"{'_'.join(dice.index[at])} is the {place} case of poor, with a mean Dice of {dice.iloc[at]:.3f}"
        )
        assert told in " ".join(ended.err.split())
    (page,) = PdfReader("out.pdf").pages
    assert round(float(page.mediabox.width) * 25.4 / 72) in (85, 170)
    assert page.mediabox.height * 25.4 / 72 < 210
    assert len(page.images) == 9 * 4


def test_it_has_one_legend_a_scale_and_no_other_mark(cli):
    cli("show", POOR, GOOD, REFERENCE, "--case", "901_ED", "--plain", "-o", "out.svg")
    others = [word for word in words() if not re.fullmatch(r"(base|middle|apex) \(\d+\)|\d+ mm", word)]
    assert others == ["Image", "Reference", "poor", "good", "patient901 ED", "LV", "RV", "MYO"]
    assert len(words()) == len(others) + 3 + 1
    assert "#ffffff" not in {paint_of(path).get("stroke") for path in ET.parse("out.svg").iter(SVG + "path")}


@pytest.fixture
def cone():
    """The LV lies in the slices 1 to 9, and its base is the last. The run has a stray in the slice 2."""
    labels = np.zeros((80, 80, 11), np.uint8)
    for at in range(1, 10):
        labels[10 : 14 + at, 10:20, at] = LV
    save("truth/anna.nii.gz", labels)
    labels[70:74, 70:74, 2] = LV
    save("run/anna.nii.gz", labels)
    return "show", "run", "truth", "--labels", "lv=3", "-o", "out.svg"


def test_the_parts_are_the_central_slices_and_share_one_crop(cli, cone):
    ended = cli(*cone, "--plain")
    assert [word for word in words() if "(" in word] == ["base (8)", "middle (5)", "apex (2)"]
    assert "Image" not in words()
    assert "no image for anna" in ended.said
    paths = (
        path for path in ET.parse("out.svg").iter(SVG + "path") if paint_of(path).get("stroke") == "#f2600c"
    )
    heights = sorted(np.ptp(ring[:, 1]) for path in paths for ring in outlines_of(path))
    assert np.divide(heights, heights[-1]) == pytest.approx([0.4, *[1] * 6], abs=0.01)


def test_slices_by_number_without_plain(cli, cone):
    cli(*cone, "--slices", "4, Base")
    assert [word for word in words() if word.startswith("Slice")] == ["Slice 4, middle", "Slice 8, base"]


@pytest.mark.parametrize(("slices", "cause"), [("11", "anna has the slices 0 to 10"), ("top", "got 'top'")])
def test_a_slice_that_is_not_there(cli, cone, slices, cause):
    ended = cli(*cone, "--slices", slices)
    assert ended.status == 2
    assert cause in ended.said
