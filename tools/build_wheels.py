"""Builds the sdist into dist/, and from it a wheel for each platform."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from acdc_score.compiled.recipe import ZIG_TARGETS

ROOT = Path(__file__).parent.parent
DIST = ROOT / "dist"


def run(*arguments: str | Path, **variables: str) -> None:
    subprocess.run([sys.executable, "-m", *arguments], env=os.environ | variables, check=True)


if __name__ == "__main__":
    shutil.rmtree(DIST, ignore_errors=True)
    run("build", "--quiet", "--sdist", "--no-isolation", "--outdir", DIST, ROOT)
    (sdist,) = DIST.iterdir()
    # Each wheel starts from the sdist, so that it holds nothing of an earlier build.
    wheel = ("pip", "wheel", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")
    for platform in ZIG_TARGETS:
        run(*wheel, "--wheel-dir", DIST, sdist, ACDC_SCORE_PLATFORM=platform)
    run("twine", "check", "--strict", *sorted(DIST.iterdir()))
