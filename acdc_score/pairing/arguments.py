"""Paths as they are given: `PATH`, `NAME=PATH`, or `NAME=GLOB` for the runs of a method."""

import glob
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from acdc_score.core.text import encodable, first_few, natural_order
from acdc_score.errors import UsageError
from acdc_score.formats.readers import volume_extension
from acdc_score.formats.sources import TAR_ENDINGS, Source, list_source
from acdc_score.formats.tables.sheets import is_table

PathLike: TypeAlias = str | os.PathLike[str]
RunPaths: TypeAlias = PathLike | Iterable[PathLike] | Mapping[str, PathLike | Iterable[PathLike]]


_IsThere = Callable[[PathLike], bool]


class Given(NamedTuple):
    """A run as the command line gives it: a path, and perhaps a name and a method."""

    name: str | None
    path: Path
    method: str | None = None

    @property
    def parts(self) -> list[str]:
        """Of the absolute path, with links left as the user named them."""
        absolute = Path(os.path.abspath(self.path))  # noqa: PTH100
        return [encodable(part) for part in absolute.parts[1:] or absolute.parts]


def existing(path: PathLike) -> Path:
    """The path of a file or folder that exists. Raises `UsageError` for any other."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"Expected the path of a file or folder, not {path!r}.")
    if not os.path.exists(path):  # noqa: PTH110 - false for any path that cannot be used, where Path raises
        raise UsageError(f"There is no file or folder {os.fspath(path)!r}.")
    return Path(path)


def given_paths(paths: RunPaths, is_there: _IsThere = os.path.lexists) -> list[Given]:
    """`is_there` may know of paths that the file system does not."""
    if isinstance(paths, Mapping):
        given = [run for name, value in paths.items() for run in _named(str(name), value, is_there)]
    else:
        listed = paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
        given = [run for argument in listed for run in _parsed(argument, is_there)]
    if not given:
        raise UsageError("No run was given.")
    counts = Counter(run.name or run.method for run in given)
    return [Given(None, run.path, run.name) if run.name and counts[run.name] > 1 else run for run in given]


def _path_of(path: PathLike, is_there: _IsThere) -> Path:
    return Path(path) if is_there(path) and not os.path.lexists(path) else existing(path)


def _parsed(argument: PathLike, is_there: _IsThere) -> list[Given]:
    if not isinstance(argument, str):
        return [Given(None, existing(argument))]
    paths = expanded(argument)
    if not os.path.lexists(paths[0]):
        # Both the name and the path may hold a `=`.
        places = [at for at, character in enumerate(argument) if character == "=" and at]
        for at in sorted(places, key=lambda at: not os.path.lexists(argument[at + 1 :])):
            if is_there(expanded(argument[at + 1 :])[0]):
                return _named(argument[:at], argument[at + 1 :], is_there)
    return [Given(None, _path_of(path, is_there)) for path in paths]


def _named(name: str, value: PathLike | Iterable[PathLike], is_there: _IsThere) -> list[Given]:
    """One path is a run of that name. A pattern or a list gives the runs of a method."""
    if not name.strip():
        raise UsageError(f"The name of the run {value} is blank.")
    if isinstance(value, str | os.PathLike):
        matches = expanded(os.fspath(value))
        if matches == [os.fspath(value)]:
            return [Given(encodable(name), _path_of(value, is_there))]
    elif not (
        isinstance(value, Iterable)
        and (matches := [match for path in value for match in expanded(os.fspath(path))])
    ):
        raise UsageError(f"{name} needs a path or a list of paths, not {value!r}.")
    return [Given(None, _path_of(path, is_there), encodable(name)) for path in matches]


def named_runs(paths: RunPaths, stem_of: Callable[[str], str]) -> dict[str, Given]:
    """In natural order of name, so that results do not depend on the order of the arguments."""
    given = given_paths(paths)
    parts = [[run.name] if run.name else run.parts for run in given]
    stems = [
        full if run.name or run.path.is_dir() else [*full[:-1], stem_of(full[-1]) or full[-1]]
        for run, full in zip(given, parts, strict=True)
    ]
    # `run` and `run.zip` in one folder differ by their endings alone.
    counts = Counter(map(tuple, stems))
    names = distinct_names(
        [short if counts[tuple(short)] == 1 else full for short, full in zip(stems, parts, strict=True)]
    )
    return dict(sorted(zip(names, given, strict=True), key=lambda run: natural_order(run[0])))


def require_rival(runs: Sequence[str], against: str | None) -> None:
    """Raises `UsageError` if --against names none of the runs."""
    if against is not None and against not in runs:
        raise UsageError(f"--against names no run: got {against!r}, and the runs are {first_few(runs, 20)}.")


def distinct_names(paths: Sequence[Sequence[str]]) -> list[str]:
    """Each path is given as its parts. A name that was set outright has one part, and so never grows."""
    depths = [1] * len(paths)
    while True:
        names = ["/".join(parts[-depth:]) for parts, depth in zip(paths, depths, strict=True)]
        counts = Counter(names)
        clashing = [at for at, name in enumerate(names) if counts[name] > 1]
        if not clashing:
            return names
        growing = [at for at in clashing if depths[at] < len(paths[at])]
        if not growing:
            name = paths[clashing[0]][-1]
            raise UsageError(f"Two runs would be named {name!r}. Pass each once, or name them as NAME=PATH.")
        for at in growing:
            depths[at] += 1


def expanded(argument: str) -> list[str]:
    """A path that exists is never a pattern, and a pattern that matches nothing stays as it is."""
    if os.path.lexists(argument):
        return [argument]
    return sorted(glob.glob(argument), key=natural_order) or [argument]  # noqa: PTH207 - Path cannot glob itself


def run_name_of(file: str) -> str:
    """What a run that is one file is called: the file's name without its extension."""
    ending = volume_extension(file) or next(
        (ending for ending in TAR_ENDINGS if file.lower().endswith(ending)), ""
    )
    return file[: -len(ending)] if ending else Path(file).stem


def open_submissions(paths: RunPaths) -> dict[str, Source]:
    """The files of each run, by its name."""
    sources = {}
    for name, given in named_runs(paths, run_name_of).items():
        sources[name] = list_source(given.path)
        sources[name].method = given.method
    return sources


def holds_a_table(source: Source) -> bool:
    """Whether a run is a table of volumes."""
    return source.is_one_file and is_table(Path(source.entries[0].on_disk))


def require_label_maps(sources: Mapping[str, Source], command: str) -> None:
    """Raises `UsageError` if a run is a table of volumes."""
    if tables := [run for run, source in sources.items() if holds_a_table(source)]:
        raise UsageError(f"{tables[0]} is a table of volumes, and {command} needs label maps.")
