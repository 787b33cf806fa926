import gc
import io
import os
import shutil
import signal
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from helpers import FIXTURES, Ended
from hypothesis import HealthCheck, settings

from acdc_score.cli.main import run

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    # Or the collector would go over all the libraries that the tests load, again and again.
    gc.freeze()
    gc.set_threshold(200_000)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture(scope="session")
def cli():
    """Runs the command in this process."""

    def call(*arguments):
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
            run(list(map(str, arguments)))
        return Ended(ended.value.code, out.getvalue(), err.getvalue())

    return call


@pytest.fixture
def good():
    """A copy of the good run that a test may change."""
    return Path(shutil.copytree(FIXTURES / "good", "good"))


@pytest.fixture
def reference():
    return Path(shutil.copytree(FIXTURES / "reference", "reference"))


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("ACDC_SCORE_DATA"):
        pytest.skip("ACDC_SCORE_DATA does not name the real data, which the project may not hold")
    return Path(os.environ["ACDC_SCORE_DATA"])
