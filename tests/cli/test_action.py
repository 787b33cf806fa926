"""The GitHub action's scoring step, run by bash as a runner would."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from helpers import GOOD, POOR, REFERENCE, ROOT, in_process_of_its_own, table

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEP = ACTION["runs"]["steps"][-1]


def run_action(**given):
    """The exit status, the job's summary and the action's outputs."""
    inputs = {name: own.get("default") for name, own in ACTION["inputs"].items()}
    inputs |= {"submission": GOOD, "reference": REFERENCE} | given
    variables = {
        name: str(inputs[re.fullmatch(r"\${{ inputs\.(\w+) }}", text)[1]])
        for name, text in STEP["env"].items()
    }
    variables["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables |= {"GITHUB_STEP_SUMMARY": "summary.md", "GITHUB_OUTPUT": "outputs"}
    ended = in_process_of_its_own(
        STEP["run"], command=["bash", "-eo", "pipefail", "-c"], env=os.environ | variables
    )
    written = dict(line.split("=", 1) for line in Path("outputs").read_text().splitlines())
    outputs = {
        name: written.get(
            re.fullmatch(rf"\${{{{ steps\.{STEP['id']}\.outputs\.(\w+) }}}}", own["value"])[1], ""
        )
        for name, own in ACTION["outputs"].items()
    }
    return ended.status, Path("summary.md").read_text("utf-8"), outputs


@pytest.mark.parametrize(
    ("run", "expected_status", "opening", "expected_outputs"),
    [
        (GOOD, 0, "Passed", {"passed": "true", "results": "the results"}),
        (POOR, 1, "Failed against", {"passed": "false", "results": "the results"}),
        ("no; such", 2, "Failed: nothing", {"passed": "false", "results": ""}),
    ],
)
def test_the_summary_and_the_outputs(cli, run, expected_status, opening, expected_outputs):
    cli(GOOD, REFERENCE, "-o", "the base")
    status, summary, outputs = run_action(submission=run, baseline="the base", out="the results")
    assert status == expected_status
    assert summary.startswith(f"### {opening}")
    assert outputs == expected_outputs


def test_args_take_quotes_and_expand_nothing():
    name = "it's $HOME `touch ran` $(touch ran) 模型"
    Path("two patients.txt").write_text("patient901\npatient902\n")
    status, _, outputs = run_action(args=f"""--patients 'two patients.txt'\n "{name}={POOR}" """)
    assert status == 0
    assert set(table("cases", outputs["results"]).run) == {"good", name}
    assert set(table("cases", outputs["results"]).patient) == {"patient901", "patient902"}
    assert not Path("ran").exists()


def test_a_quote_that_is_left_open_is_named():
    status, summary, outputs = run_action(args="--patients 'two")
    assert status == 2
    assert "args cannot be split: No closing quotation." in summary
    assert outputs["passed"] == "false"


def test_no_input_is_pasted_into_a_script():
    assert ACTION["runs"]["using"] == "composite"
    assert not any("${{" in step["run"] for step in ACTION["runs"]["steps"])
