"""Compiles acdc_score/compiled/*.c with the machine's compiler, or else with one that pip fetches.

ACDC_SCORE_PLATFORM names a platform of `ZIG_TARGETS` to build the wheel for, in place of this machine.
"""

import os
import runpy
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

RECIPE = runpy.run_path(str(Path(__file__).parent / "acdc_score/compiled/recipe.py"))
PLATFORM = os.environ.get("ACDC_SCORE_PLATFORM")
SUFFIX = ".pyd" if (PLATFORM or sys.platform).startswith("win") else ".so"


def works(compiler: list[str]) -> bool:
    """Whether it builds a library that this Python can load. It may be too old, or for another processor."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, f"trial{SUFFIX}")
        build = [*compiler, *RECIPE["arguments"](library), "-O0"]
        load = [sys.executable, "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1]).checksum()", str(library)]
        try:
            return all(subprocess.run(step, capture_output=True).returncode == 0 for step in (build, load))
        except OSError:
            return False


def own_compiler() -> list[str] | None:
    chosen = shlex.split(os.environ.get("CC", ""), posix=os.name == "posix")
    return next(filter(works, [chosen] if chosen else [["cc"], ["gcc"], ["clang"]]), None)


COMPILER = None if PLATFORM else own_compiler()


class BuildLibrary(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        return fullname + SUFFIX

    def build_extensions(self) -> None:
        library = Path(self.get_ext_fullpath(RECIPE["LIBRARY"]))
        library.parent.mkdir(parents=True, exist_ok=True)
        target = ("-target", RECIPE["ZIG_TARGETS"][PLATFORM]) if PLATFORM else ()
        compiler = COMPILER or RECIPE["zig"](*target)
        print("Compiling with", *compiler)
        # Zig's cache is in a home folder by default, which may be read-only.
        with tempfile.TemporaryDirectory() as folder:
            built = Path(folder, library.name)  # what else the linker writes stays out of the wheel
            subprocess.run(
                [*compiler, *RECIPE["arguments"](built)],
                env=os.environ | {"ZIG_GLOBAL_CACHE_DIR": folder, "ZIG_LOCAL_CACHE_DIR": folder},
                check=True,
            )
            library.unlink(missing_ok=True)  # a running Python may have the old one loaded
            self.copy_file(str(built), str(library))


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", PLATFORM or super().get_tag()[2]


setup(
    ext_modules=[Extension(RECIPE["LIBRARY"], [])],
    cmdclass={"build_ext": BuildLibrary, "bdist_wheel": WheelForAnyPython},
    setup_requires=[] if COMPILER else ["ziglang>=0.15.2,<0.18"],
)
