"""The compiled library: every compiler gives the same numbers, and C gets no array that it would misread."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from helpers import POOR, REFERENCE, fixture_cases

import acdc_score
from acdc_score import compiled
from acdc_score.compiled import recipe
from acdc_score.errors import AcdcScoreError
from acdc_score.metrics import binary

COMPILERS = {
    "gcc": ["gcc"],
    "clang": ["clang"],
    "zig": recipe.zig(),
    "gcc-as-on-arm": ["gcc", "-U__SSE2__"],
}


def numbers():
    """They take every function, and both scans of the search."""
    results = acdc_score.score(POOR, REFERENCE, analyze=True, resamples=10, jobs=1)
    tables = [table.to_csv() for table in results.tables.values()]
    cleaned = acdc_score.score(POOR, REFERENCE, keep_largest="heart", resamples=10, jobs=1)
    _, prediction, truth, _ = next(fixture_cases(POOR))
    radius = np.linalg.norm(np.indices((60, 60, 60)) - 30, axis=0)
    noise = np.random.default_rng(0).random(radius.shape) < 0.5
    lengths = binary.assd(prediction > 0, truth > 0, (1.1, 1.5, 7.0)), binary.assd(noise, radius < 28)
    return *tables, cleaned.cases.to_csv(), *lengths


@pytest.fixture(scope="module")
def observed():
    """The numbers, and the arguments of each function's last call."""
    calls = {}

    def watched(name, function):
        def call(*values):
            calls[name] = [np.copy(each) if isinstance(each, np.ndarray) else each for each in values]
            return function(*values)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name, function in list(vars(compiled.loops()).items()):
            patch.setattr(compiled.loops(), name, watched(name, function))
        return numbers(), calls


@pytest.fixture
def unloaded():
    caches = compiled._library, compiled.loops, compiled.constant
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the compilers' names stand for others")
@pytest.mark.parametrize("compiler", COMPILERS.values(), ids=COMPILERS)
def test_each_compiler_gives_the_same_numbers_and_no_warning(observed, unloaded, monkeypatch, compiler):
    if not (find_spec("ziglang") if "ziglang" in compiler else shutil.which(compiler[0])):
        pytest.skip("this compiler is not installed")
    library = Path(f"{recipe.LIBRARY}.so").resolve()
    # The linker would leave a call that nothing answers for the loader to find.
    subprocess.run([*compiler, "-Wall", "-Werror", "-Wl,-z,defs", *recipe.arguments(library)], check=True)
    monkeypatch.syspath_prepend(library.parent)
    assert numbers() == observed[0]
    assert compiled._library()._name == str(library)


def test_a_library_from_other_sources_is_refused(unloaded, monkeypatch, tmp_path):
    (tmp_path / "new.c").write_text("int added;")
    monkeypatch.setattr(recipe, "SOURCES", [*recipe.SOURCES, tmp_path / "new.c"])
    with pytest.raises(AcdcScoreError, match=r"is from another version. In its clone, run: pip install \."):
        compiled.loops()


def test_a_missing_library_is_named(unloaded, monkeypatch):
    monkeypatch.setattr(recipe, "LIBRARY", "_never_built")
    with pytest.raises(AcdcScoreError, match="is not installed"):
        compiled.loops()


ARRAYS = [
    (name, at)
    for name, kinds in compiled._SIGNATURES.items()
    for at, kind in enumerate(kinds)
    if isinstance(kind, compiled._Array)
]
# These are lists whose length no other argument depends on.
OF_ANY_LENGTH = {("find_surface", 1), ("find_surface", 2), ("join_runs", 1), ("recode", 0), ("tally", 0)}
OF_ANY_LENGTH |= {("find_edges", 0)}


def fresh_arguments(observed, name):
    return [np.copy(each) if isinstance(each, np.ndarray) else each for each in observed[1][name]]


@pytest.mark.parametrize(("name", "at"), sorted(set(ARRAYS) - OF_ANY_LENGTH))
def test_too_short_an_array_is_refused(observed, name, at):
    values = fresh_arguments(observed, name)
    values[at] = values[at].ravel()[: values[at].size // 16].copy()
    with pytest.raises(IndexError, match=name):
        getattr(compiled.loops(), name)(*values)


@pytest.mark.parametrize(("name", "at"), ARRAYS)
def test_a_read_only_array_is_refused_or_not_written(observed, name, at):
    values = fresh_arguments(observed, name)
    values[at].flags.writeable = False
    before = values[at].tobytes()
    if compiled._SIGNATURES[name][at].is_output:
        with pytest.raises(TypeError, match="writeable"):
            getattr(compiled.loops(), name)(*values)
    else:
        getattr(compiled.loops(), name)(*values)
    assert values[at].tobytes() == before


def test_the_outputs_are_the_arrays_that_c_does_not_call_const():
    source = "".join(path.read_text() for path in recipe.SOURCES)
    for name, kinds in compiled._SIGNATURES.items():
        parameters = source.partition(f"EXPORTED int64_t {name}(")[2].partition("{")[0]
        in_c = [not text.startswith("const ") for text in parameters.split("ARRAY(")[1:]]
        assert [kind.is_output for kind in kinds if isinstance(kind, compiled._Array)] == in_c, name


@pytest.mark.parametrize("step", [-65, 64])
def test_a_neighbour_beyond_the_voxels_is_refused(step):
    voxels, (inside, surface) = np.uint8([0, 1, 0]).repeat(64), np.empty((2, 3), np.uint64)
    with pytest.raises(IndexError):
        compiled.loops().find_surface(voxels, np.uint8([1]), np.int64([step]), inside, surface)


@pytest.mark.parametrize(
    "lengths",
    [np.ones(4, np.float32), np.ones(8)[::2], np.zeros(33, np.uint8)[1:].view(np.float64)],
    ids=["type", "strides", "alignment"],
)
def test_an_array_that_c_would_misread_is_refused(lengths):
    with pytest.raises(TypeError):
        compiled.loops().tally(lengths, 0, np.empty(5), np.empty(5, np.int64))
