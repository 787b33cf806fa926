"""What `make wheels` left in dist/. `make test-wheels` runs these, on Linux; `make test` passes them over."""

import json
import os
import platform
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from helpers import POOR, REFERENCE, ROOT, contents, in_process_of_its_own

from acdc_score.compiled import recipe
from acdc_score.version import VERSION

SDIST = ROOT / f"dist/acdc_score-{VERSION}.tar.gz"
# What a library for each platform is called, and bytes that its header holds: the format, and the processor.
LIBRARIES = {
    "manylinux2014_x86_64": (".so", b"\x7fELF", b"\x03\x00\x3e\x00"),
    "manylinux2014_aarch64": (".so", b"\x7fELF", b"\x03\x00\xb7\x00"),
    "macosx_12_0_x86_64": (".so", b"\xcf\xfa\xed\xfe", b"\x07\x00\x00\x01"),
    "macosx_12_0_arm64": (".so", b"\xcf\xfa\xed\xfe", b"\x0c\x00\x00\x01"),
    "win_amd64": (".pyd", b"MZ", b"PE\x00\x00\x64\x86"),
}
NO_COMPILER = {"PATH": "", "CC": ""}


def wheel_for(tag):
    return ROOT / f"dist/acdc_score-{VERSION}-py3-none-{tag}.whl"


def python(*arguments, cwd=None, **variables):
    ended = in_process_of_its_own(*arguments, command=[sys.executable], env=os.environ | variables, cwd=cwd)
    assert ended.status == 0, ended.said
    return ended


@pytest.mark.parametrize("tag", recipe.ZIG_TARGETS)
def test_a_wheel_holds_the_package_and_its_platforms_library(tag):
    suffix, magic, processor = LIBRARIES[tag]
    with zipfile.ZipFile(wheel_for(tag)) as wheel:
        names, library = set(wheel.namelist()), wheel.read(recipe.LIBRARY + suffix)
    assert {name for name in names if "/" not in name} == {recipe.LIBRARY + suffix}
    sources = [path for path in ROOT.glob("acdc_score/**/[!.]*.*") if path.suffix != ".pyc"]
    assert {name for name in names if name.startswith("acdc_score/")} == {
        path.relative_to(ROOT).as_posix() for path in sources
    }
    assert library.startswith(magic)
    assert processor in library[:256]
    assert b"search_planes" in library


@pytest.mark.parametrize(
    ("package", "variables", "compiler"),
    [
        (wheel_for(f"manylinux2014_{platform.machine()}"), NO_COMPILER, None),
        (SDIST, NO_COMPILER, "ziglang"),
        (SDIST, {"CC": "gcc"}, "Compiling with gcc"),
    ],
    ids=["wheel", "source-with-no-compiler", "source-with-gcc"],
)
def test_it_installs_with_no_network_and_scores_the_same(cli, package, variables, compiler):
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")
    installing = python(
        "-m",
        "pip",
        "install",
        "--verbose",
        "--no-compile",
        *offline,
        "--target",
        "site",
        package,
        **variables,
    )
    assert compiler in installing.said if compiler else "Compiling" not in installing.said
    installed = {"PYTHONPATH": str(Path("site").resolve()), **NO_COMPILER}
    library = python("-c", "from acdc_score.compiled import _library; print(_library())", **installed).out
    assert installed["PYTHONPATH"] in library
    python("site/bin/acdc-score", POOR, REFERENCE, "-o", "theirs", **installed)
    cli(POOR, REFERENCE, "-o", "ours")
    assert contents("theirs") == contents("ours")


@pytest.mark.parametrize(
    ("variables", "is_fetched"),
    [({"CC": ""}, False), (NO_COMPILER, True), ({"CC": "gcc -m32"}, True), ({"CC": "true"}, True)],
    ids=["found", "none", "for-another-processor", "builds-nothing"],
)
def test_ziglang_is_asked_for_only_without_a_compiler_that_works(variables, is_fetched):
    with tarfile.open(SDIST) as sdist:
        sdist.extractall(filter="data")
    asking = "import json, setuptools.build_meta as b; print(json.dumps(b.get_requires_for_build_wheel()))"
    printed = python("-c", asking, cwd=f"acdc_score-{VERSION}", **variables).out
    assert any("ziglang" in name for name in json.loads(printed.splitlines()[-1])) == is_fetched
