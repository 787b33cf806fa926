"""Compiles acdc_score/compiled/*.c with the compiler that pip fetches, so that users need none."""

import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

RECIPE = runpy.run_path(str(Path(__file__).parent / "acdc_score/compiled/recipe.py"))


class BuildWithZig(build_ext):
    def build_extensions(self) -> None:
        library = Path(self.get_ext_fullpath(RECIPE["LIBRARY"]))
        library.parent.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory() as cache
        ):  # by default it is in a home folder, which may be read-only
            subprocess.run(
                [sys.executable, "-m", "ziglang", "cc", *RECIPE["arguments"](library)],
                env=os.environ | {"ZIG_GLOBAL_CACHE_DIR": cache, "ZIG_LOCAL_CACHE_DIR": cache},
                check=True,
            )


setup(
    ext_modules=[Extension(RECIPE["LIBRARY"], [], py_limited_api=True)], cmdclass={"build_ext": BuildWithZig}
)
