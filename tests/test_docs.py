"""The manual's examples run, and it names all that is public."""

import inspect
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import write_reference
from helpers import FIXTURES, GOOD, POOR, REFERENCE, ROOT, contents, in_process_of_its_own, load
from manual_inputs import lay_out_datasets, lay_out_seeds

import acdc_score
from acdc_score import metrics

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
BLOCK = re.compile(r"^```(sh|yaml|python|output)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples(cli, page):
    shutil.copytree(FIXTURES, "fixtures")
    if lay_out := {"datasets.md": lay_out_datasets, "paper.md": lay_out_seeds}.get(page.name):
        lay_out()
    printed = ""
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if "import torch" in block:
            continue
        if language == "python":
            ended = in_process_of_its_own("-c", block, command=[sys.executable])
            assert ended.status == 0
            assert ended.err == ""
        elif language == "output":
            assert block in printed
        else:
            commands = re.findall(r"(?:^|run: )acdc-score (.*)", block.replace("\\\n", ""), re.MULTILINE)
            assert commands
            for command in commands:
                status, printed, _ = cli(*shlex.split(command.partition(" > ")[0], comments=True))
                assert status == command.endswith("# exit 1"), command


def test_the_training_loop_with_torch():
    pytest.importorskip("torch")
    shutil.copytree(FIXTURES, "fixtures")
    (block,) = (block for _, block in BLOCK.findall(MANUAL) if "import torch" in block)
    ended = in_process_of_its_own("-c", block, command=[sys.executable])
    assert ended.status == 0, ended.said
    assert re.fullmatch(r"0 (0\.\d+)\n1 \1\n", ended.out), ended.said


def test_the_reference_is_up_to_date():
    for path, text in write_reference.pages().items():
        assert path.read_text("utf-8") == text, "Run make docs."


def test_every_saved_table_is_in_the_reference(cli):
    assert cli(f"a={GOOD}", f"a={POOR}", f"b={GOOD}", REFERENCE, "--analyze").status == 0
    paths = list(Path("acdc-results").glob("*.csv"))
    assert {"cases", "methods", "slices"} <= {path.stem for path in paths}
    for path in paths:
        header = path.read_text().partition("\n")[0].replace(",", ", ")
        assert f"`{path.name}`" in MANUAL
        assert f"`{header}`" in MANUAL or path.stem in ("cases", "interior", "leaderboard")


def test_every_argument_of_the_library_is_in_its_docstring():
    methods = [getattr(kind, name) for kind in (acdc_score.Scorer, acdc_score.Results) for name in vars(kind)]
    public = [getattr(module, name) for module in (acdc_score, metrics.binary) for name in module.__all__]
    for function in filter(inspect.isfunction, public + methods):
        if not function.__name__.startswith("_"):
            code, described = function.__code__, inspect.getdoc(function).partition("Parameters")[2]
            for name in set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]) - {"self"}:
                assert re.search(rf"^(\w+, )?{name}\b", described, re.MULTILINE), (function, name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_fixtures_are_what_their_script_makes():
    assert (
        in_process_of_its_own(FIXTURES / "make_fixtures.py", ".", command=[sys.executable, "-B"]).status == 0
    )
    assert sum(map(len, contents(".").values())) < 2e6
    made = sorted(Path().glob("[gpr]*/**/*.nii.gz"))
    assert made == sorted(path.relative_to(FIXTURES) for path in FIXTURES.glob("[gpr]*/**/*.nii.gz"))
    for path in made:
        assert (load(path) == load(FIXTURES / path)).all()
