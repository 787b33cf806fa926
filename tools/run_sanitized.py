"""Runs the tests at these paths on a library built with gcc's address and undefined-behaviour sanitizers."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from acdc_score.compiled import recipe

SANITIZING = ("gcc", "-g", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
# A report is written as the process dies, so pytest must not hold back standard error.
TESTING = """
import importlib.util, sys, pytest
assert importlib.util.find_spec({name!r}).origin == {library!r}
sys.exit(pytest.main(["--capture=sys", *sys.argv[1:]]))
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, f"{recipe.LIBRARY}.so")
        subprocess.run([*SANITIZING, *recipe.arguments(library)], check=True)
        variables = {
            "LD_PRELOAD": subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip(),
            "ASAN_OPTIONS": "detect_leaks=0",  # the library allocates nothing, and Python frees little
            "PYTHONPATH": folder,
        }
        code = TESTING.format(name=recipe.LIBRARY, library=str(library))
        # Python looks in the current folder first, where a clone has the usual library.
        paths = [str(Path(path).resolve()) for path in sys.argv[1:]]
        done = subprocess.run([sys.executable, "-c", code, *paths], env=os.environ | variables, cwd=folder)
    sys.exit(done.returncode)
