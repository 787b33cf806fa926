"""Results that --patients has cut from one run become that run again."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from conformance.cohort import COHORTS
from conformance.forms import FORMS
from helpers import GOOD, POOR, REFERENCE, contents, load, moved, rewrite, save, table

PATIENTS = [f"patient{number}" for number in range(901, 911)]
PARTS = PATIENTS[3:4], PATIENTS[::2], [*PATIENTS[1:2], *PATIENTS[5::2]]


def shards(cli, *arguments, parts=PARTS, folder="shards"):
    for at, part in enumerate(parts):
        Path("part.txt").write_text("\n".join(part))
        assert cli(*arguments, "--patients", "part.txt", "-o", f"{folder}/{at}").status < 2
    return [f"{folder}/{at}" for at in range(len(parts))]


def assert_as_one_command(cli, *arguments, parts=PARTS):
    whole = cli(*arguments, "-o", "whole")
    joined = cli("compare", *shards(cli, *arguments, parts=parts), "-o", "joined")
    assert f"{len(parts)} shards were joined" in joined.said
    assert "No shard has" not in joined.said
    assert joined.status == whole.status
    expected = {name: data for name, data in contents("whole").items() if name.endswith(".csv")}
    got = {name: data for name, data in contents("joined").items() if name.endswith(".csv")}
    assert got.keys() == expected.keys()
    for name in expected:
        assert got[name].decode() == expected[name].decode(), name


@pytest.mark.parametrize(
    "arguments",
    [
        (POOR, REFERENCE),
        (GOOD, POOR, REFERENCE, "--analyze", "--measures=wall"),
        (POOR, REFERENCE, "--phase=ES"),
        ("measure", POOR),
        ("measure", GOOD, POOR, "--measures=wall"),
    ],
    ids=["score", "analyze", "phase", "measure", "rivals"],
)
def test_the_tables_are_those_of_one_command(cli, arguments):
    assert_as_one_command(cli, *arguments)


@pytest.mark.parametrize("arguments", [("good", REFERENCE, "--analyze"), ("measure", "good")])
@pytest.mark.parametrize("fault", ["unreadable", "no-lv"])
def test_a_shard_that_gives_no_value_still_counts(cli, good, arguments, fault):
    for path in good.glob("patient904*"):
        path.write_bytes(b"junk") if fault == "unreadable" else rewrite(path, np.uint8([0, 1, 2, 0]).take)
    assert_as_one_command(cli, *arguments)


@pytest.mark.parametrize("form", ["cines", "views", "table"])
@pytest.mark.parametrize("command", ["score", "measure"])
def test_other_forms(cli, form, command):
    for cohort in ("empty-lv" if form != "cines" else "run", "reference"):
        Path(cohort).mkdir()
        FORMS[form].write(Path(cohort), {case: heart.labels() for case, heart in COHORTS[cohort].items()})
    run, reference = (
        Path(cohort, FORMS[form].file) for cohort in ("run" if form == "cines" else "empty-lv", "reference")
    )
    arguments = (run, reference) if command == "score" else ("measure", run)
    assert_as_one_command(
        cli, *arguments, "--measures=cine", parts=(["patient002"], ["patient001", "patient003"])
    )


def test_lacking_patients_are_named_and_can_be_added(cli):
    first, second, third = shards(cli, POOR, REFERENCE)
    assert "No shard has patient904" in cli("compare", second, third, "-o", "most").said
    assert "2 shards were joined" in cli("compare", "most", first, "-o", "all").said
    assert list(table("leaderboard", "all").n_cases) == [20]


def test_two_models_of_one_name_stay_two(cli):
    folders = []
    for model, run in (("a", GOOD), ("b", POOR)):
        shutil.copytree(run, f"{model}/predictions")
        folders += shards(cli, f"{model}/predictions", REFERENCE, folder=f"{model}/shards")
    cli("compare", *folders)
    assert list(table("leaderboard").n_cases) == [20, 20]
    cli("compare", folders[1], folders[5], "-o", "halves")
    assert sorted(table("leaderboard", "halves").n_cases) == [8, 10]


@pytest.mark.parametrize("change", ["file", "setting", "name", "patient"])
def test_what_keeps_results_apart(cli, good, change):
    (first,) = shards(cli, good, REFERENCE, parts=[PATIENTS[:5]], folder="a")
    if change == "file":
        rewrite(next(good.glob("patient901*")), moved)
    options = ["--keep-largest=heart"] * (change == "setting")
    (second,) = shards(
        cli, good, REFERENCE, *options, parts=[PATIENTS[5 - (change == "patient") :]], folder="b"
    )
    cli("compare", first, f"other={second}" if change == "name" else second)
    assert len(table("leaderboard")) == 2


def test_joined_measures_take_a_baseline_and_no_gate_of_score(cli):
    folders = shards(cli, "measure", POOR)
    cli("measure", POOR, "-o", "before")
    assert cli("compare", *folders, "--baseline", "before", "--report", "-o", "now").status == 0
    assert not table("drift", "now").moved.any()
    assert "takes no --min" in cli("compare", *folders, "--min", "dice=0.9", "-o", "now").said


def test_joined_measures_are_one_step_of_a_trend(cli):
    cli("measure", POOR, "-o", "january")
    cli("compare", "january", *shards(cli, "measure", POOR, folder="february"))
    assert table("trend").query("measure == 'lv_ef'").set_index("run").n.to_dict() == {
        "january": 10,
        "february": 10,
    }


def test_a_gate_fails_while_a_shard_is_lacking(cli):
    *most, last = shards(cli, GOOD, REFERENCE)
    assert cli("compare", *most).status == 0
    assert cli("compare", *most, "--min", "dice=0.5").status == 1
    assert cli("compare", *most, last, "--min", "dice=0.5").status == 0


def test_shards_with_other_metadata_stay_apart(cli):
    folders = []
    for site, part in (("north", PATIENTS[:5]), ("south", PATIENTS[5:])):
        Path("sites.csv").write_text("patient,site\n" + "".join(f"{name},{site}\n" for name in PATIENTS))
        folders += shards(cli, GOOD, REFERENCE, "--metadata=sites.csv", parts=[part], folder=site)
    assert "joined" not in cli("compare", *folders).said


@pytest.mark.parametrize("options", [(), ("--repair",)])
def test_shards_that_disagree_on_the_whole_run_are_refused(cli, good, options):
    for path in sorted(good.glob("*.nii.gz"))[:10]:
        rewrite(path, lambda labels: labels[::-1])
    ended = cli("compare", *shards(cli, good, REFERENCE, *options, parts=(PATIENTS[:5], PATIENTS[5:])))
    assert ended.status == 2
    assert "but not in shards/1" in ended.said


def test_shards_of_a_reference_that_is_partly_without_a_voxel_size(cli, reference):
    for path in reference.glob("patient904/*_gt.nii.gz"):
        save(path, load(path), (1, 1, 1), np.eye(4))
    ended = cli("compare", *shards(cli, GOOD, reference))
    assert ended.status == 2
    assert "only some of the reference has a voxel size" in ended.said


def test_a_column_that_is_blank_in_one_shard(cli):
    rows = (f"{name},{140 + at},{'' if name == 'patient904' else 50}" for at, name in enumerate(PATIENTS))
    Path("volumes.csv").write_text("\n".join(["patient,LVEDV,RVEF", *rows]))
    assert_as_one_command(cli, "volumes.csv", REFERENCE)
    assert list(table("findings", "joined").code) == ["missing-value"]
