"""A flipped or swapped run gets no number, unless it is repaired or taken as it lies."""

import json
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    GOOD,
    POOR,
    REFERENCE,
    box,
    codes,
    fixture_cases,
    heart,
    load,
    lopsided,
    message,
    rewrite,
    rewrite_all,
    same_scores,
    save,
    score_one,
    statuses,
    table,
)

from acdc_score import Scorer, score

LV_FIRST = np.uint8([0, 3, 2, 1])
SPOILT = {
    "ventricles": ("labels-look-swapped", LV_FIRST.take),
    "rotated labels": ("labels-look-swapped", np.uint8([0, 2, 3, 1]).take),
    "x": ("looks-flipped", lambda labels: labels[::-1]),
    "half a turn": ("looks-flipped", lambda labels: labels[::-1, ::-1]),
    "slices": ("looks-flipped", lambda labels: labels[:, :, ::-1]),
    "both": ("looks-flipped", lambda labels: LV_FIRST[labels[:, ::-1]]),
    "slices first": ("shape-mismatch", np.transpose),
}


def found_by_check(cli, *paths):
    return {
        finding["code"] for finding in json.loads(cli("check", *paths, "--format", "json").out)["findings"]
    }


def exchange_phases(source, folder="run", patients=""):
    Path(folder).mkdir()
    for path in source.iterdir():
        phase = {"ED": "ES", "ES": "ED"}[path.name[11:13]] if patients in path.name else path.name[11:13]
        shutil.copy(path, f"{folder}/{path.name[:11]}{phase}.nii.gz")


def test_no_false_alarm(cli):
    assert not codes(score([GOOD, POOR], REFERENCE, repair=True))
    assert found_by_check(cli, GOOD) == found_by_check(cli, POOR) == set()


@pytest.mark.parametrize("how", SPOILT)
@pytest.mark.parametrize("source", [GOOD, POOR], ids=["good", "poor"])
def test_it_gets_no_number_and_repair_restores_the_scores(how, source):
    code, spoil = SPOILT[how]
    rewrite_all(shutil.copytree(source, "run"), spoil)
    refused = score("run", REFERENCE)
    assert not refused.ok
    assert codes(refused) == {code}
    assert statuses(refused) == {"invalid"}
    assert refused.leaderboard.empty
    repaired = score("run", REFERENCE, repair=True)
    same_scores(repaired, score(source, REFERENCE))
    assert repaired.ok
    assert list(repaired.findings.code) == ["repaired"] * 20
    assert repaired.manifest["runs"]["run"]["repaired"] == [code]


def test_one_spoilt_file_costs_its_own_case(good):
    rewrite(good / "patient903_ES.nii.gz", lambda labels: labels[::-1])
    cases = score(good, REFERENCE).cases.query("status != 'ok'")
    assert cases[["patient", "phase", "status"]].drop_duplicates().to_numpy().tolist() == [
        ["patient903", "ES", "invalid"]
    ]
    same_scores(score(good, REFERENCE, repair=True), score(GOOD, REFERENCE))


def test_a_flip_that_costs_little_is_found_with_the_rest_of_its_run():
    cone, tube = np.zeros((2, 30, 30, 8), np.uint8)
    for at in range(8):
        cone[4 : 25 - 2 * at, 4 : 25 - 2 * at, at] = 3
        tube[4 : 25 - at // 4, 4:25, at] = 3
    for name, labels in zip("abcd", (cone, cone, cone, tube), strict=True):
        save(f"truth/{name}.nii.gz", labels)
        save(f"run/{name}.nii.gz", labels[:, :, ::-1])
    assert statuses(score("run", "truth")) == {"invalid"}
    assert set(score("run", "truth", repair=True).cases.dice.dropna()) == {1}


def test_a_shift_is_no_flip():
    assert score_one(np.roll(box(), 2, axis=2), box()).cases.dice[0] == pytest.approx(1 / 3)


def test_ignore_takes_it_as_it_lies_and_every_table_says_so(cli, good):
    rewrite_all(good, LV_FIRST.take)
    ended = cli(good, REFERENCE, "--ignore", "labels-look-swapped", "-o", "out")
    (_, drawn, true, _), *_ = fixture_cases()
    expected = 2 * ((drawn == 1) & (true == 3)).sum() / ((drawn == 1).sum() + (true == 3).sum())
    assert ended.status == 0
    assert table("cases", "out").dice[0] == pytest.approx(expected)
    assert json.loads(Path("out/manifest.json").read_text())["runs"]["good"]["ignored"] == [
        "labels-look-swapped"
    ]
    line = "taken as it lies, with --ignore labels-look-swapped"
    assert ended.out.count(line) == 4
    assert cli("compare", "out", "--format", "markdown").out.count(line) == 4
    public = cli("compare", "out", "--format", "html").out  # which names no option
    assert public.count("taken as it lies, despite labels-look-swapped") == 4


def test_the_advised_option_restores_the_scores(good):
    rewrite_all(good, np.uint8([0, 2, 3, 1]).take)
    advised = re.search(
        r"--submission-labels (\S+)\.", message(score(good, REFERENCE), "labels-look-swapped")
    )[1]
    same_scores(score(good, REFERENCE, submission_labels=advised), score(GOOD, REFERENCE))


@pytest.mark.parametrize(("n_exchanged", "is_advised"), [(1, False), (10, False), (19, True)])
def test_an_option_is_advised_only_if_it_helps_the_run(cli, good, n_exchanged, is_advised):
    spoilt = sorted(good.iterdir())[:n_exchanged]
    for path in spoilt:
        rewrite(path, LV_FIRST.take)
    findings = score(good, REFERENCE).findings
    assert list(findings.file) == [path.name for path in spoilt]
    assert ("--submission-labels" in findings.message.sum()) == is_advised
    checked = cli("check", good)
    assert checked.status == 1
    assert ("--submission-labels" in checked.out) == is_advised


def test_values_are_swapped_within_unions_too():
    results = score_one(heart(lv=2, myo=1, rv=3), heart(lv=1, myo=2, rv=3), dataset="camus", repair=True)
    assert list(results.cases.dice) == [1] * 4
    assert "repaired" in codes(results)


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        (lambda labels: labels[:, ::-1], "y flipped"),
        (lambda labels: labels[:, :, ::-1], "z flipped"),
        (lambda labels: labels.transpose(1, 0, 2), "x and y transposed"),
        (np.rot90, "x and y transposed, then y flipped"),
    ],
)
def test_the_advice_on_a_flip_restores_the_labels(turn, cause):
    truth = lopsided()[:26]
    told = message(score_one(turn(truth), truth), "looks-flipped")
    assert f"with {cause}." in told
    advised = re.search("save (.*), counting", told)[1]
    assert (eval(advised, {"np": np, "labels": turn(truth)}) == truth).all()


@pytest.mark.parametrize(("patients", "n_patients"), [("", 10), ("903", 1)])
def test_exchanged_phases(cli, patients, n_patients):
    exchange_phases(GOOD, patients=patients)
    results = score("run", REFERENCE)
    assert list(results.findings.code) == ["phases-look-swapped"] * n_patients
    assert (results.cases.status == "invalid").sum() == 6 * n_patients
    same_scores(score("run", REFERENCE, repair=True), score(GOOD, REFERENCE))


@pytest.mark.parametrize("how", ["ventricles", "x", "phases"])
def test_check_and_pack_fail_on_what_they_can_see(cli, how):
    if how == "phases":
        exchange_phases(GOOD)
    else:
        rewrite_all(shutil.copytree(GOOD, "run"), SPOILT[how][1])
    cli("index", REFERENCE, "-o", "index.json")
    for at, reference in enumerate([REFERENCE] if how == "x" else [REFERENCE, "index.json"]):
        assert cli("check", "run", reference).status == 1
        assert cli("pack", "run", reference, "-o", f"out{at}").status == 1
        assert not Path(f"out{at}").exists()
        assert cli("pack", "run", reference, "-o", f"out{at}", "--repair").status == 0
        assert all((load(f"out{at}/{path.name}") == load(path)).all() for path in GOOD.iterdir())


def test_every_command_sees_a_flip(cli, good):
    rewrite_all(good, lambda labels: labels[::-1])
    for command in (
        ["compat", REFERENCE, good],
        ["agreement", REFERENCE, good],
        ["show", good, REFERENCE, "--case", "901", "-o", "a.svg"],
    ):
        refused, repaired = cli(*command), cli(*command, "--repair")
        assert refused.status == 1
        assert "looks-flipped" in refused.said
        assert repaired.status == 0


@pytest.mark.parametrize("repair", [False, True])
def test_the_scorer_does_as_the_command(good, repair):
    rewrite_all(good, lambda labels: labels[:, :, ::-1])
    scorer = Scorer(repair=repair)
    for name, drawn, true, spacing in fixture_cases(good):
        scorer.add(drawn, true, patient=name[:10], phase=name[11:], spacing=spacing)
    results = pickle.loads(pickle.dumps(scorer)).results()
    same_scores(results, score(good, REFERENCE, repair=repair))
    assert results.ok == repair
    assert bool(results.flat()) == repair


def test_the_scorer_sees_exchanged_phases_by_their_volumes():
    scorer = Scorer(REFERENCE)
    for name, drawn, _, _ in fixture_cases():
        scorer.add(drawn, patient=name[:10], phase={"ED": "ES", "ES": "ED"}[name[11:]])
    assert codes(scorer.results()) == {"phases-look-swapped"}
    assert statuses(scorer.results()) == {"invalid"}


def save_as_frames(frames_of):
    cases = {name: (drawn, spacing) for name, drawn, _, spacing in fixture_cases()}
    for patient in {name[:10] for name in cases}:
        (ed, spacing), (es, _) = cases[f"{patient}_ED"], cases[f"{patient}_ES"]
        for frame, labels in enumerate(frames_of(ed, es), 1):
            save(f"run/{patient}_frame{frame:02}.nii.gz", labels, spacing)


@pytest.mark.parametrize("phase", [None, "ED"])
def test_the_volumes_say_which_of_frames_1_and_2_is_ed(phase):
    save_as_frames(lambda ed, es: (es, ed))
    results = score("run", REFERENCE, phase=phase)
    same_scores(results, score(GOOD, REFERENCE, phase=phase))
    assert results.ok
    assert "taken for ED" in results.notes[0]


def test_the_cines_first_two_frames_are_not_ed_and_es(cli):
    def next_frame(ed):
        later = ed.copy()
        later[tuple(np.argwhere(ed == 3)[:20].T)] = 2
        return later

    save_as_frames(lambda ed, es: (ed, next_frame(ed)))
    results = score("run", REFERENCE, repair=True)
    assert "unclear-frames" in codes(results)
    assert results.clinical.empty
    assert "unclear-frames" in found_by_check(cli, "run")
    assert "unclear-frames" in cli(GOOD, "run").said
