"""--splits: who was both trained on and scored."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import GOOD, POOR, REFERENCE, heart, table

from acdc_score import Scorer, UsageError, score

NONE = "no train-test overlap"
ED_OF_901, ES_OF_901 = (path.name[:18] for path in sorted(REFERENCE.glob("patient901/*_gt.*")))


def write_folds(*folds):
    Path("splits.json").write_text(json.dumps([{"train": train, "val": val} for train, val in folds]))
    return "splits.json"


def leaks(file, names=("P001", "P002"), **options):
    scorer = Scorer(splits=file, **options)
    for name in names:
        scorer.add(heart(), heart(), patient=name)
    findings = scorer.results().findings
    return list(findings[findings.code == "train-test-overlap"].patient)


@pytest.mark.parametrize(
    "trained",
    [
        "P001",
        "p001_ES",
        "P001_frame07",
        "P001_frame01_slice_3",
        "P001_LA",
        "P001-2",
        "Heart_P001",
        "imagesTr/P001_0000.nii.gz",
    ],
)
def test_any_frame_view_or_scan_of_a_person_is_a_leak(trained):
    assert leaks(write_folds(([trained, "P003"], []))) == ["P001"]


def test_similar_names_are_other_people():
    assert leaks(write_folds((["P0010", "P011", "Q001"], []))) == []


def test_another_view_of_a_scored_view_is_a_leak():
    assert leaks(write_folds((["P001_4CH_ED"], [])), ["P001_2CH", "P002_2CH"]) == ["P001_2CH"]


def test_a_patterns_person_overrules_the_names():
    Path("truth").mkdir()
    for name in ("anna.first", "bert.first"):
        shutil.copy(GOOD / "patient901_ED.nii.gz", f"truth/{name}.nii.gz")
    pattern = r"(?P<patient>(?P<person>[a-z]+)\.[a-z]+)"
    file = write_folds((["anna.second"], []))
    results = score("truth", "truth", splits=file, reference_pattern=pattern, name_pattern=pattern)
    assert list(results.findings.query("code == 'train-test-overlap'").patient) == ["anna.first"]


def test_only_the_fold_that_validates_a_case_counts():
    assert leaks(write_folds((["P002"], ["P001"]), (["P001"], ["P002"]))) == []


def test_a_case_that_no_fold_validates_meets_every_fold():
    assert leaks(write_folds((["P003"], ["P001"]), (["P001", "P002"], ["P003"]))) == ["P002"]


def test_two_frames_of_a_patient_on_either_side(cli):
    file = write_folds(([ES_OF_901], [ED_OF_901]), ([ED_OF_901], [ES_OF_901]))
    ended = cli(GOOD, REFERENCE, "--splits", file, "--table", "paper", "--by", "group", "--format", "latex")
    assert ended.status == 0
    assert list(table("findings").patient) == ["patient901"]
    assert f"of fold 0, 1, as {ES_OF_901}, {ED_OF_901}" in table("findings").message[0]
    assert ended.out.count("1 of 10 scored patients was also among the training cases") == 2
    assert "1 of 10 scored patients" in Path("acdc-results/methods.md").read_text("utf-8")


@pytest.mark.parametrize(
    "text",
    [
        "patient,split\nP001,train\nP002,test\n",
        "Our split\n\nCase ID;Set;Fold\np001;Training;1.0\nP002; VAL ;Fold 1\n;;\nP002;train;2\n",
        "patient\tsplit\tfold\nP001\ttrain\t\nP002\ttest\t0\nP002\ttrain\t1\n",
        '\ufeff{"train": ["P001"], "test": ["P002"]}',
    ],
)
def test_the_forms_of_the_file(text):
    Path("splits.txt").write_text(text, "utf-8")
    assert leaks("splits.txt") == ["P001"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("s.csv", "patient,split\nP001,trian\n", "line 2: the split is 'trian'"),
        ("s.csv", "patient,fold\nP001,0\n", "no header with both patient and split"),
        ("s.csv", "patient,split\nP001,val\n", "names no training case"),
        ("s.csv", "patient,split,fold\nP003,train,0\nP001,val,1\n", "no training case for the fold 1"),
        ("s.csv", "patient,split\n,train\n", "line 2: it names no patient"),
        ("s.json", '[{"train": ["P001"]', "not valid JSON"),
        ("s.json", '[{"train": "P001"}]', "needs lists of names"),
        ("s.pkl", "", "is a pickle"),
    ],
)
def test_a_bad_file_is_refused_before_any_work(name, text, cause):
    Path(name).write_text(text)
    with pytest.raises(UsageError, match=cause):
        Scorer(splits=name)


def test_unlike_names_and_idle_columns_are_told(cli):
    Path("s.csv").write_text("patient,split,age\nheart_017,train,50\n")
    ended = cli(GOOD, REFERENCE, "--splits", "s.csv")
    assert NONE in ended.said
    assert "heart_017 is unlike patient901" in ended.said
    assert "columns of s.csv are not used: age" in ended.said


def test_saved_results_keep_what_was_checked(cli):
    cli(
        GOOD,
        REFERENCE,
        "--splits",
        write_folds((["patient902"], [])),
        "--ignore",
        "train-test-overlap",
        "-o",
        "a",
    )
    cli(POOR, REFERENCE, "-o", "b")
    Path("some.txt").write_text("patient901\npatient903\n")
    assert "overlap for good: 1 of 10" in cli("compare", "a", "b").said
    assert NONE in cli("compare", "a", "--patients", "some.txt").said
    assert "overlap" not in cli("compare", "b").said
    assert cli("compare", "b", "--splits", "splits.json", "--strict").status == 1


def test_joined_shards_claim_only_what_all_of_them_checked(cli):
    checked = "--splits", write_folds((["patient909"], [])), "--ignore", "train-test-overlap"
    for name, first, options in (("a", 901, checked), ("b", 906, checked), ("unchecked", 906, checked[2:])):
        Path("some.txt").write_text("\n".join(f"patient{first + at}" for at in range(5)))
        cli(GOOD, REFERENCE, "--patients", "some.txt", "-o", name, *options)
    assert "1 of 10 scored patients" in cli("compare", "a", "b").said
    assert "overlap" not in cli("compare", "a", "unchecked").said


@pytest.mark.parametrize(
    ("scored", "trained", "is_leak"),
    [
        ("ACDC_patient001", "patient001_frame01", True),
        ("A0S9V9_0", "A0S9V9_12", True),
        ("A0S9V9_0000_A_1", "A0S9V9_0012_A_1", True),
        ("Case_P001", "Case_P001_aug1", True),
        ("P001_rescan", "P001", True),
        ("patient001", "patient001frame01", True),
        ("ACDC_patient001", "MM_patient001", False),
        ("site01_002", "site01_003", False),
    ],
)
def test_a_persons_code_is_found_whatever_follows_it(scored, trained, is_leak):
    assert leaks(write_folds(([trained], [])), [scored, "Z777"]) == [scored] * is_leak


def test_the_fold_of_a_runs_own_folder_counts(cli):
    Path("cv/fold_1").mkdir(parents=True)
    for path in GOOD.glob("patient901*"):
        shutil.copy(path, "cv/fold_1")
    file = write_folds((["patient902"], ["patient901"]), (["patient901"], ["patient902"]))
    assert "of fold 1" in cli("cv", REFERENCE, "--subset", "--by", "fold", "--splits", file).said


def test_compare_takes_its_own_file_over_a_saved_verdict(cli):
    cli(GOOD, REFERENCE, "--splits", write_folds((["patient901"], [])), "-o", "saved")
    assert NONE in cli("compare", "saved", "--splits", write_folds((["patient001"], []))).said
    assert table("findings").empty
