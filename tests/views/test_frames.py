"""Frames of a cine: in the review, the verdict, the viewer and `show`."""

import json
import re
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest
from helpers import LV, SVG, message, save
from PIL import Image
from shapes import save_series, stack

import acdc_score

RADII_MM = [25, 24, 22, 20, 19, 20, 22, 23, 23.2, 23.4, 23.6, 24.6]
FRAMES = [stack(8, radius_mm) for radius_mm in RADII_MM]
SHIFT_PIXELS = 10  # of 1.5 mm


def changed(change, *frames):
    return [change(labels.copy()) if at in frames else labels for at, labels in enumerate(FRAMES)]


def displaced(labels):
    return np.roll(labels, SHIFT_PIXELS, 1)


def with_slice_shifted(labels, number=2):
    labels[..., number] = displaced(labels[..., number])
    return labels


def viewer_of(results):
    results.save("out")
    page = Path("out/report.html").read_text("utf-8")
    return page, json.loads(re.search(r'id="viewer-data">(.*?)</script>', page)[1])["patients"]


@pytest.mark.parametrize(
    ("frames", "reason"),
    [
        (changed(lambda _: stack(8, 17), 8), "the LV's size jumps at frame 8"),
        (changed(displaced, 8), "the heart's outline jumps by 15 mm at frame 8"),
        (changed(np.zeros_like, 8), "a blank map at frame 8"),
        (changed(lambda labels: labels * (labels != 1), 8), "no RV at frame 8"),
        (changed(with_slice_shifted, 8), "a slice shifted by 15 mm at frame 8, slice 2"),
        (changed(with_slice_shifted, *range(12)), "a slice shifted by 15 mm, slice 2"),
        (
            changed(lambda labels: with_slice_shifted(labels, 0), 4),
            "a slice shifted by 15 mm at frame 4, slice 0",
        ),
    ],
)
def test_a_fault_of_the_cine_ranks_above_a_clean_subject(frames, reason):
    save_series("run/clean.nii.gz", FRAMES)
    save_series("run/faulty.nii.gz", frames)
    first = acdc_score.measure("run", measures="cine").review.iloc[0]
    assert first.patient == "faulty"
    assert reason in first.reasons


def test_a_frame_that_was_passed_over_is_a_reason_without_the_option():
    save_series("run/anna.nii.gz", changed(np.zeros_like, 8))
    assert "a lost or broken LV at frame 8" in acdc_score.measure("run").review.reasons[0]


def test_a_tilted_heart_has_no_shifted_slice():
    tilted = [np.stack([np.roll(each[..., at], 8 * at - 20, 1) for at in range(6)], -1) for each in FRAMES]
    save_series("run/anna.nii.gz", tilted)
    assert "shifted-slice" not in set(acdc_score.measure("run", measures="cine").tables["signs"].sign)


def test_frames_that_lack_only_the_lv_are_not_called_blank():
    save_series("run/anna.nii.gz", changed(lambda labels: labels * (labels != LV), 8))
    assert "have no LV: 8." in message(acdc_score.measure("run", measures="cine"), "blank-frame")


def test_the_page_names_a_failing_frame_and_holds_it_with_its_neighbours(monkeypatch):
    monkeypatch.setattr("acdc_score.report.frames.MOST_CURVES", 0)
    for name, frames in (("anna", changed(displaced, 11)), ("bert", FRAMES)):
        save_series(f"run/{name}.nii.gz", frames)
        save_series(f"truth/{name}_gt.nii.gz", FRAMES)
    page, (anna, bert) = viewer_of(acdc_score.score("run", "truth", measures="cine", report=True))
    assert 'data-phase="frame 11">anna</a> frame 11 (LV HD 15.0 mm).' in page
    assert re.search('<td><a [^>]*data-phase="frame 11">11</a></td>', page)
    assert [case["phase"] for case in anna["cases"]] == ["ED", "ES", "frame 0", "frame 10", "frame 11"]
    assert [case["phase"] for case in bert["cases"]] == ["ED", "ES"]
    reference, run = anna["cases"][-1]["picture"]["layers"]
    assert run["corner"][1] - reference["corner"][1] == SHIFT_PIXELS


def test_each_point_of_a_curve_has_its_frame_over_the_mri():
    save_series("run/anna_gt.nii.gz", FRAMES)
    noise = np.random.default_rng(0).integers(0, 300, FRAMES[0].shape, np.int16)
    save_series("run/anna.nii.gz", [np.int16(labels) * 300 + noise for labels in FRAMES])
    page, (anna,) = viewer_of(acdc_score.measure("run", measures="cine", report=True))
    assert set(re.findall(r"<title>anna frame (\d+)</title>", page)) == set(map(str, range(12)))
    assert [case["frame"] for case in anna["cases"][2:]] == list(range(12))
    assert all(case["picture"]["slices"][0]["image"] for case in anna["cases"])


@pytest.fixture
def cines():
    save_series("run/anna.nii.gz", changed(displaced, 8))
    save_series("truth/anna_gt.nii.gz", FRAMES, step=0.08)


def words():
    return [text.text for text in ET.parse("out.svg").iter(SVG + "text")]


def test_show_draws_a_frame(cli, cines):
    assert cli("show", "run", "truth", "--case", "anna_frame8", "-o", "out.svg").status == 0
    assert "anna frame 8" in words()
    assert "◇ LV HD 15.0 mm" in words()
    assert "frames 0 to 11" in cli("show", "run", "truth", "--case", "anna_frame12", "-o", "out.svg").said


@pytest.mark.parametrize("reference", [[], ["phases"]])
def test_show_draws_a_frame_that_has_no_reference(cli, cines, reference):
    for phase, at in (("frame01", 0), ("frame05", 4)):
        save(f"phases/anna/anna_{phase}_gt.nii.gz", FRAMES[at])
    Path("phases/anna/Info.cfg").write_text("ED: 1\nES: 5\n")
    assert cli("show", "run", *reference, "--case", "anna_frame8", "-o", "out.svg").status == 0
    assert "anna frame 8" in words()
    assert "Reference" not in words()


def test_a_gif_plays_the_cycle_in_true_time_and_at_one_scale(cli, cines):
    assert cli("show", "run", "truth", "--case", "anna", "-o", "heart.gif").status == 0
    with Image.open("heart.gif") as film:
        assert film.n_frames == 12
        assert film.info["duration"] == 80
        rims = []
        for at in (0, 4):
            film.seek(at)
            first_panel = np.array(film.convert("RGB"), int)[90:290, :206]
            rims.append(np.ptp(np.nonzero(np.abs(first_panel - (242, 96, 12)).max(axis=2) < 20)[1]))
    assert rims[1] / rims[0] == pytest.approx(19 / 25, abs=0.04)


def test_a_gif_needs_one_cine(cli):
    for name in ("anna", "bert"):
        save(f"run/{name}_ED.nii.gz", FRAMES[0])
    assert "no 4D series" in cli("show", "run", "--case", "anna_ED", "-o", "heart.gif").said
    assert "one patient" in cli("show", "run", "--case", "anna", "--case", "bert", "-o", "heart.gif").said


def test_the_review_says_how_much_of_the_ef_rests_on_the_basal_slice():
    ed, es = FRAMES[0], FRAMES[4].copy()
    es[..., 0] = ed[..., 0]  # the base does not contract
    save("run/anna_ED.nii.gz", ed)
    save("run/anna_ES.nii.gz", es)
    whole, rest = ((es[..., first:] == LV).sum() / (ed[..., first:] == LV).sum() for first in (0, 1))
    results = acdc_score.measure("run")
    assert (
        f"{100 * (whole - rest):.1f} points of the LV's EF rest on the last slice"
        in results.review.reasons[0]
    )


def test_show_draws_a_frame_of_a_later_patient(cli):
    for name in ("anna", "bert"):
        save_series(f"run/{name}.nii.gz", FRAMES, 0.08, "sec")
        save_series(f"truth/{name}_gt.nii.gz", FRAMES, 0.08, "sec")
    assert cli("show", "run", "truth", "--case", "bert_frame8", "-o", "out.svg").status == 0
    assert "bert frame 8" in words()
