"""The compiled library: that it builds anywhere, and that a wrong one is never used."""

import ctypes
import subprocess
import sys

import numpy as np
import pytest

from acdc_score import compiled
from acdc_score.compiled import recipe
from acdc_score.errors import AcdcScoreError


@pytest.mark.parametrize(
    "target",
    ["x86_64-windows-gnu", "aarch64-windows-gnu", "x86_64-macos", "aarch64-macos", "aarch64-linux-gnu"],
)
def test_it_builds_for_other_systems_without_a_warning(tmp_path, target):
    library = tmp_path / "library"
    command = [sys.executable, "-m", "ziglang", "cc", "-target", target, "-Wall", "-Werror"]
    # On Linux, the linker would leave a call into the C library for the loader to find.
    command += ["-Wl,-z,defs"] if "linux" in target else []
    subprocess.run([*command, *recipe.arguments(library)], check=True, cwd=tmp_path)
    assert all(name.encode() in library.read_bytes() for name in compiled._SIGNATURES)


def test_a_library_from_other_sources_is_refused(monkeypatch, tmp_path):
    (tmp_path / "new.c").write_text("int added;")
    monkeypatch.setattr(recipe, "SOURCES", [*recipe.SOURCES, tmp_path / "new.c"])
    with pytest.raises(AcdcScoreError, match=r"is from another version. In its clone, run: pip install \."):
        compiled.loops.__wrapped__()


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setattr(recipe, "LIBRARY", "_never_built")
    with pytest.raises(AcdcScoreError, match="is not installed"):
        compiled.loops.__wrapped__()


@pytest.mark.parametrize("lengths", [np.ones(4, np.float32), np.ones(8)[::2]], ids=["type", "strides"])
def test_an_array_that_c_would_misread_is_refused(lengths):
    with pytest.raises(ctypes.ArgumentError):
        compiled.loops().tally(lengths, 4, 0, np.empty(5), np.empty(5, np.int64))
