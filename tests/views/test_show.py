"""`show`. Its SVG is read back, and its PNG looked at pixel by pixel."""

import re
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    BROKEN,
    GOOD,
    LV,
    POOR,
    REFERENCE,
    RV,
    SPACING,
    SVG,
    box,
    outlines_of,
    paint_of,
    save,
    table,
)
from PIL import Image

from acdc_score.core.keys import Key
from acdc_score.core.patients import Patient, Patients
from acdc_score.core.segmentation import Segmentation
from acdc_score.geometry.grids import Grid, cropped_map
from acdc_score.loading.study import Case, LoadedMap, Study
from acdc_score.options.steps import ReadingOptions
from acdc_score.report.figures.files import sheets_file
from acdc_score.report.pictures import SliceRenderer

LV_COLOUR, GROUND = "#f2600c", "#1a1a1a"


def words(file="out.svg"):
    return [text.text.replace("\xa0", " ") for text in ET.parse(file).iter(SVG + "text")]


def titles(file="out.svg"):
    return [text for text in words(file) if re.fullmatch(r"patient\d+ E[DS]", text)]


def rings(**paint):
    """The corners of each ring of the paths that are so painted."""
    return [
        ring
        for path in ET.parse("out.svg").iter(SVG + "path")
        if paint.items() <= paint_of(path).items()
        for ring in outlines_of(path)
    ]


def centre(ring):
    return (ring.min(axis=0) + ring.max(axis=0)) / 2


@pytest.fixture
def show_one(cli):
    def show(prediction, truth, *arguments, spacing=SPACING, out="out.svg"):
        save("run/patient001_ED.nii.gz", prediction, spacing)
        save("truth/patient001_ED_gt.nii.gz", truth, spacing)
        ended = cli("show", "run", "truth", "-o", out, *arguments)
        assert ended.status == 0, ended.said
        return ended

    return show


@pytest.mark.parametrize("is_apex_first", [False, True])
def test_every_slice_from_base_to_apex_with_its_dice(show_one, is_apex_first):
    truth = np.zeros((32, 32, 5), np.uint8)
    truth[8:18, 8:18, 1], truth[9:17, 9:17, 2], truth[11:15, 11:15, 3] = LV, LV, LV
    prediction = truth.copy()
    prediction[8:13, :, 1], prediction[:, :, 3] = 0, 0
    order = slice(None, None, -1 if is_apex_first else 1)
    show_one(prediction[:, :, order], truth[:, :, order])
    parts = "base", "base", "middle", "apex", "apex"
    assert [text for text in words() if text.startswith("Slice")] == [
        f"Slice {number}, {part}" for number, part in zip(range(5)[order], parts, strict=True)
    ]
    assert [text for text in words() if text.startswith("Dice")] == [
        "Dice LV 0.67",
        "Dice LV 1.00",
        "Dice LV 0.00",
    ]


def test_a_far_stray_is_in_the_crop_and_marked(show_one):
    truth = np.pad(box(), ((0, 168), (0, 168), (0, 0)))
    prediction = truth.copy()
    prediction[197, 17, 2] = LV
    show_one(prediction, truth)
    assert "◇ LV HD 270.0 mm" in words()  # 180 pixels of 1.5 mm
    stray = min(rings(fill=LV_COLOUR), key=lambda ring: np.ptp(ring[:, 0]))
    (mark,) = rings(fill="none", stroke=LV_COLOUR)
    assert centre(mark) == pytest.approx(centre(stray), abs=0.02)
    assert any(((panel.min(0) < stray) & (stray < panel.max(0))).all() for panel in rings(fill=GROUND))


def test_the_mark_lies_on_the_reference_where_the_run_misses(show_one):
    truth = box()
    truth[12, 12, 4:7] = LV
    show_one(box(), truth)
    assert words()[words().index("◇ LV HD 30.0 mm") - 5 :][:4] == [
        "Slice 6, apex",
        "Reference",
        "5 mm",
        "run",
    ]


def test_true_proportions_and_the_scale_bar(show_one):
    show_one(np.roll(box(), 1, axis=0), box(), spacing=(1, 3, 10))
    width_pt, height_pt = np.ptp(rings(fill=LV_COLOUR)[0], axis=0)
    bar_pt = next(np.ptp(ring[:, 0]) for ring in rings(fill="#ffffff") if np.ptp(ring[:, 1]) < 2)
    bar_mm = float(next(text for text in words() if re.fullmatch(r"\d+ mm", text)).split()[0])
    assert np.array([width_pt, height_pt]) * bar_mm / bar_pt == pytest.approx([10, 30], abs=0.05)


def test_the_outline_lies_on_the_mri_and_a_hole_stays_open(show_one):
    truth = np.zeros((60, 40, 1), np.uint8)
    truth[30:50, 5:15] = LV
    truth[33:37, 8:12] = 0
    save("truth/patient001_ED_img.nii.gz", np.where(truth, 1000, 0).astype(np.int16))
    show_one(np.roll(truth, 2, axis=0), truth, out="out.png")
    pixels = np.asarray(Image.open("out.png").convert("RGB")).astype(int)
    reference = pixels[150:-150, 15 : pixels.shape[1] // 2 - 15]
    tinted_white, tinted_black = (
        (np.abs(reference - (0.75 * grey + 0.25 * np.array([0xF2, 0x60, 0x0C]))).max(axis=2) < 4).mean()
        for grey in (215, 0)
    )
    assert tinted_white > 0.2
    assert tinted_black < 0.001
    assert (reference == 215).all(axis=2).mean() < 0.001


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_an_image_is_one_slice_on_any_axis(show_one, axis):
    truth = box()[:, :, 2]
    prediction = truth.copy()
    prediction[12, 27] = LV
    spacing = np.insert([1.25, 2.0], axis, 7)
    show_one(np.expand_dims(prediction, axis), np.expand_dims(truth, axis), spacing=spacing)
    assert words()[-3:] == ["run", "Dice LV 1.00", "◇ LV HD 20.0 mm"]
    assert len(rings(fill=LV_COLOUR)) == 3
    width_pt, height_pt = np.ptp(rings(fill=LV_COLOUR)[0], axis=0)
    assert height_pt / width_pt == pytest.approx(2 / 1.25, abs=0.01)


def test_without_a_voxel_size_there_is_no_millimetre():
    grid = Grid((32, 32, 8), (np.nan,) * 3, ())
    truth, prediction = (
        Segmentation(cropped_map(labels, grid), ("LV",), ((LV,),))
        for labels in (box(), np.roll(box(), 2, axis=2))
    )
    key, patients = Key("a", "", "single"), Patients.of([Patient("a")])
    case = Case(key, *(Study(patients, {key: LoadedMap(each)}) for each in (prediction, truth)))
    renderer = SliceRenderer(ReadingOptions(), is_compact=False)
    picture = renderer.picture({"run": case})
    Path("out.svg").write_bytes(sheets_file([picture], "", "svg"))
    assert words()[0] == "a"
    assert "◇ LV HD 2.0 voxels" in words()
    assert "mm" not in " ".join(words())
    width_pt, height_pt = np.ptp(rings(fill=LV_COLOUR)[0], axis=0)
    assert width_pt == pytest.approx(height_pt, abs=0.02)


def test_distances_and_dice_are_those_of_the_tables(cli):
    labels = "--labels", "lv=3,epi=2+3,background=1"
    cli(POOR, REFERENCE, "--analyze", *labels)
    cli("show", POOR, REFERENCE, "--case", "patient903_ES", "-o", "out.svg", *labels)
    chosen = "patient == 'patient903' and phase == 'ES'"
    assert {text for text in words() if "◇" in text} == {
        f"◇ {row.structure} HD {row.hd_mm:.1f} mm" for row in table("cases").query(chosen).itertuples()
    }
    assert sorted(text for text in words() if text.startswith("Dice")) == sorted(
        "Dice " + " ".join(f"{row.structure} {row.dice:.2f}" for row in rows.itertuples())
        for _, rows in table("slices").query(chosen).groupby("slice")
    )


def test_the_default_is_the_worst_case_of_the_run_given_first(cli):
    cli(POOR, REFERENCE)
    patient, phase = table("cases").groupby(["patient", "phase"]).dice.mean().idxmin()
    ended = cli("show", POOR, GOOD, REFERENCE, "-o", "out.svg")
    assert titles() == [f"{patient} {phase}"]
    assert "worst case of poor" in ended.said
    assert [text for text in words() if text in ("Reference", "poor", "good")][:3] == [
        "Reference",
        "poor",
        "good",
    ]


@pytest.mark.parametrize(
    ("typed", "drawn"),
    [
        (["patient902"], ["patient902 ED", "patient902 ES"]),
        (["902_es", "Patient-901_ED", "patient902_ES"], ["patient902 ES", "patient901 ED"]),
        (["patient901_frame09"], ["patient901 ES"]),
        (["good/patient904_ED.nii.gz"], ["patient904 ED"]),
    ],
)
def test_ways_to_name_a_case(cli, typed, drawn):
    cli("show", GOOD, REFERENCE, "-o", "out.svg", *(f"--case={name}" for name in typed))
    assert titles() == drawn


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (
            ["--case", "patient7", "-o", "out.png"],
            "names no patient and no case. The patients are patient901",
        ),
        (["--case", "patient901_frame02", "-o", "out.png"], "The patient has patient901_ED, patient901_ES"),
        (["-o", "out.jpg"], "is .png, .pdf, .svg or .gif"),
    ],
)
def test_wrong_usage(cli, arguments, said):
    ended = cli("show", GOOD, REFERENCE, *arguments)
    assert ended.status == 2
    assert said in ended.said
    assert list(Path().iterdir()) == []


def test_it_overwrites_no_input(cli, good):
    (good / "mine.png").write_text("mine")
    assert cli("show", good, REFERENCE, "-o", good / "mine.png").status == 2
    assert (good / "mine.png").read_text() == "mine"


def test_a_run_without_a_case_has_no_worst(cli):
    Path("empty").mkdir()
    ended = cli("show", "empty", REFERENCE, "-o", "out.svg")
    assert ended.status == 2
    assert "No case of empty can be read" in ended.said


def test_only_the_findings_of_the_drawn_cases_count(cli):
    assert cli("show", BROKEN, REFERENCE, "--case", "patient910", "-o", "out.svg").status == 0
    ended = cli("show", BROKEN, REFERENCE, "--case", "patient901", "-o", "out.svg")
    assert ended.status == 1
    assert "missing-case" in ended.err
    assert "The file is missing." in words()


def test_keep_largest_is_applied_and_said(show_one):
    prediction = box()
    prediction[30, 30, 6] = RV
    show_one(prediction, box(), "--keep-largest", "heart")
    assert "after --keep-largest heart" in " ".join(words())
    assert rings(fill="#56b4e9") == []


@pytest.mark.parametrize(("out", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<svg")])
def test_the_ending_chooses_the_format_and_the_bytes_repeat(cli, out, start):
    for folder in ("first", "second"):
        cli("show", f"<a> $x$={GOOD}", REFERENCE, "--case", "patient901_ES", "-o", f"{folder}/{out}")
    assert Path("first", out).read_bytes().startswith(start)
    assert Path("first", out).read_bytes() == Path("second", out).read_bytes()


def test_a_pdf_has_a_page_per_case(cli):
    cli("show", GOOD, REFERENCE, "--case", "patient901", "-o", "out.pdf")
    assert b"/Count 2" in Path("out.pdf").read_bytes()


def test_too_large_a_png_is_refused(cli):
    for folder in ("run", "truth"):
        save(f"{folder}/patient001_ED.nii.gz", np.full((3, 3, 500), LV, np.uint8))
    ended = cli("show", "run", "truth", "-o", "out.png")
    assert ended.status == 2
    assert "Write a .pdf" in ended.said


def test_without_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    ended = cli("show", GOOD, REFERENCE, "-o", "out.png")
    assert ended.status == 2
    assert 'pip install ".[report]"' in ended.err


def test_the_strays_of_a_real_network(cli, data):
    ended = cli("show", data / "runs/unet-final", data / "acdc/testing", "-o", "out.svg")
    assert ended.status == 0
    assert titles() == ["patient102 ES"]
    assert len(list(ET.parse("out.svg").iter(SVG + "image"))) == 2 * 8
