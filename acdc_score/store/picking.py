"""One run of a results folder, named as if it were a file in it: `results/epoch20`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from acdc_score.core.text import first_few
from acdc_score.errors import UsageError
from acdc_score.store.manifest import MANIFEST
from acdc_score.store.saved import Saved


class Pick(NamedTuple):
    """A results folder, and the run in it that a path names."""

    folder: Path
    name: str  # empty for the whole folder

    def among(self, runs: Sequence[str]) -> str:
        """The name of the picked run among these. Raises `UsageError` unless there is just one."""
        if self.name in runs or (not self.name and len(runs) == 1):
            return self.name or runs[0]
        lack = f"has no run {self.name}" if self.name else "holds several runs"
        raise UsageError(
            f"{self.folder} {lack}. Pick one of {first_few(runs, 20)}, as in "
            f"{self.folder / next(iter(runs), 'RUN')}."
        )

    def out_of(self, saved: Saved) -> Saved:
        """The folder's results with that run alone. Raises as `among` does."""
        name = self.among([run.name for run in saved.runs])
        runs = [run for run in saved.runs if run.name == name]
        return saved._replace(runs=runs, is_whole=len(saved.runs) == 1)


def picked_run(path: Path) -> Pick:
    """Splits a path into a results folder and a run. The name may hold slashes, or follow a colon."""
    if not os.path.lexists(path):
        head, _, tail = str(path).rpartition(":")
        splits = [(folder, path.relative_to(folder).as_posix()) for folder in path.parents]
        for folder, name in [*([(Path(head), tail)] if head else []), *splits]:
            if (folder / MANIFEST).is_file():
                return Pick(folder, name)
    return Pick(path, "")
