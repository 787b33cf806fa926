"""Usage, streams and output formats."""

import errno
import io
import json
import re
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from helpers import BROKEN, GOOD, POOR, REFERENCE, contents, in_process_of_its_own, table

from acdc_score.cli.main import run

COMMANDS = ["score", "check", "index", "pack", "compare", "diagnosis", "compat"]


def modules_loaded_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "acdc_score"]
    return set(re.findall(r"\| +([\w.]+)", in_process_of_its_own(*arguments, command=command).err))


def test_heavy_libraries_load_only_when_needed():
    assert "numpy" not in modules_loaded_by("--help")
    loaded = modules_loaded_by(GOOD, POOR, REFERENCE)
    assert "numpy" in loaded
    assert not loaded & {
        "pandas",
        "scipy",
        "nibabel",
        "SimpleITK",
        "matplotlib",
        "jinja2",
        "skimage",
        "igl",
        "typer",
    }


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    ended = cli(command, "--help")
    assert ended.status == 0
    assert "Example: acdc-score" in ended.said
    assert "…" not in ended.out


def test_version(cli):
    assert re.fullmatch(r"acdc-score \d+\.\d+\.\d+\n", cli("--version").out)


@pytest.mark.parametrize(
    "arguments",
    [
        [GOOD, REFERENCE],
        ["score", GOOD, POOR, REFERENCE, "-o", "out"],
        [f"a={GOOD}", REFERENCE, "-o", "a folder/within/"],
        [GOOD, REFERENCE, "-o", "-x"],
        [GOOD, "-o", "out", REFERENCE],
        [GOOD, "-o", REFERENCE],
        ["score", "-o", "out"],
        ["score"],
    ],
)
def test_a_command_without_flags_does_what_the_parser_would(cli, monkeypatch, tmp_path, arguments):
    def in_new_folder(name, *flags):
        (folder := tmp_path / name).mkdir()
        monkeypatch.chdir(folder)
        return cli(*arguments, *flags), contents(folder, with_kept_work=True)

    assert in_new_folder("plain") == in_new_folder("parsed", "--format=table")


def test_options_stand_before_or_after_the_paths(cli):
    cli("-o", "a", "--seed", 2, GOOD, REFERENCE)
    cli("score", GOOD, "--seed=2", REFERENCE, "--out", "b")
    assert contents("a") == contents("b") != {}


@pytest.mark.parametrize(
    "arguments",
    [
        [GOOD],
        ["nowhere", REFERENCE],
        [GOOD, "."],
        *([GOOD, REFERENCE, flag] for flag in ("-j0", "--also=hd99", "--labels=lv=1", "--nsd-tolerance=nan")),
        *(
            [GOOD, REFERENCE, flag]
            for flag in ("--name-pattern=(", "--against=x", "--by=site", "--seed=-1", "--what")
        ),
    ],
)
def test_wrong_usage_writes_nothing(cli, arguments):
    ended = cli(*arguments)
    assert ended.status == 2
    assert ended.out == ""
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("flag", "module", "extra"), [("--report", "jinja2", "report"), ("--also=hd_mesh_mm", "igl", "mesh")]
)
def test_a_missing_extra_names_its_install_command(cli, monkeypatch, flag, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    ended = cli(GOOD, REFERENCE, flag)
    assert ended.status == 2
    assert f'pip install ".[{extra}]"' in ended.err


def test_results_and_findings_have_a_stream_each():
    ended = in_process_of_its_own(BROKEN, REFERENCE)
    assert ended.status == 1
    assert "Leaderboard" in ended.out
    assert "missing-case" in ended.err
    assert "missing-case" not in ended.out
    assert "\x1b" not in ended.out + ended.err


def test_json(cli):
    printed = json.loads(cli(BROKEN, REFERENCE, "--format", "json").out, parse_constant=pytest.fail)
    assert list(printed) == ["format", "ok", "signature", "tables"]
    assert printed["format"] == 1
    assert not printed["ok"]
    assert printed["signature"] == table("leaderboard").signature[0]
    assert [row["dice"] for row in printed["tables"]["cases"]] == list(table("cases").dice)
    assert printed["tables"]["clinical"][0]["within_5"] is None


def test_80_columns_cut_no_name_and_no_number(cli):
    names = [
        f"experiments-of-december/unet-with-a-very-long-description/epoch-{number}" for number in range(11)
    ]
    ended = cli(
        *(f"{name}={BROKEN}" for name in names), GOOD, REFERENCE, "--published", "--analyze", "--also=masd_mm"
    )
    assert max(map(len, ended.out.splitlines())) <= 80
    assert all(name in ended.out for name in names)
    assert f"{table('leaderboard').rv_edv_std.max():.1f}" in ended.out
    assert "Isensee" in ended.out


@pytest.mark.parametrize(
    ("output_format", "name", "shown"),
    [
        ("table", "[red]x\x1b[2J", r"[red]x\x1b[2J"),
        ("markdown", "a|*b*<i>", r"a\|\*b\*&lt;i&gt;"),
        ("latex", "a_b & 5%", r"a\_b \& 5\%"),
        ("latex", r"\input{x}", r"\textbackslash{}input\{x\}"),
    ],
)
def test_markup_in_a_name_is_inert(cli, output_format, name, shown):
    out = cli(f"{name}={GOOD}", POOR, REFERENCE, "--format", output_format).out
    assert shown in out
    assert name not in out


@pytest.mark.parametrize("first", [["-r", "a"], ["--reference=a"], ["-ra"]])
def test_of_two_references_the_last_counts_and_a_note_says_so(cli, first):
    ended = cli(GOOD, *first, "-r", REFERENCE, "--strict")
    assert ended.status == 0
    assert f"the last counts: {REFERENCE}, not a." in ended.said
    assert "Note" not in cli(GOOD, "-r", REFERENCE, "--min=dice=0", "--min=nsd=0", "-o", "new").err


def test_the_published_columns_stand_under_their_titles(cli):
    out = cli(GOOD, REFERENCE, "--published", "--format", "markdown").out
    assert (
        "| Run | Dice ED | Dice ES | HD (mm) ED | HD (mm) ES | EF (%) corr | EF (%) bias | EF (%) std |"
        in out
    )
    assert "| Isensee | 0.968 | 0.931 | 7.4 | 6.9 | 0.991 | 0.2 | 3.1 | 0.997 | 2.7 | 5.7 |" in out


class ClosedAsOnWindows(io.StringIO):
    def write(self, text):
        raise OSError(errno.EINVAL, "Invalid argument")


def test_a_closed_pipe_as_windows_reports_it():
    with redirect_stdout(ClosedAsOnWindows()), pytest.raises(SystemExit) as ended:
        run([str(GOOD), str(REFERENCE)])
    assert ended.value.code == 0
    assert len(table("leaderboard")) == 1


@pytest.mark.parametrize("output_format", ["table", "markdown", "json", "latex"])
def test_output_in_cp1252_survives_any_name(output_format):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252")
    with redirect_stdout(stream), redirect_stderr(stream), pytest.raises(SystemExit) as ended:
        run([f"心é={BROKEN}", str(GOOD), str(REFERENCE), "--format", output_format, "-o", "心"])
    assert ended.value.code == 1
    assert b"5fc3" in stream.buffer.getvalue().lower()
