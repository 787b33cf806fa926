"""The library's functions."""

import inspect
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from acdc_score.commands.load import load_corrected
from acdc_score.commands.save_labels import write_like
from acdc_score.commands.score import measure_runs, score_runs
from acdc_score.errors import UsageError
from acdc_score.library.results import Results
from acdc_score.options.parsing import Options, options_taken_by, parse_options
from acdc_score.pairing.arguments import PathLike, RunPaths
from acdc_score.parallel import run_apart
from acdc_score.pipeline.workplace import Workplace
from acdc_score.report.page import with_report
from acdc_score.results.files import ResultFiles
from acdc_score.results.outcome import Outcome

_Function = TypeVar("_Function", bound=Callable[..., Any])


def with_keywords(taker: str) -> Callable[[_Function], _Function]:
    """Shows the options in place of `**options`, for `help` and for editors."""

    def described(function: _Function) -> _Function:
        signature, only = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
        keywords = (
            inspect.Parameter(each.name, only, default=False if each.declaration.default is False else None)
            for each in options_taken_by(taker)
        )
        parameters = [*list(signature.parameters.values())[:-1], *keywords]
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return function

    return described


@with_keywords("score")
def score(
    submissions: RunPaths, reference: PathLike, *, executor: Executor | None = None, **options: Any
) -> Results:
    """Score runs against a reference, as the command does.

    Parameters
    ----------
    submissions
        A path, a list of paths, or a mapping from names to paths. A name that maps to a list or to a pattern
        is a method, whose runs differ by their seed.
    reference
        A folder, an archive or a file.
    executor
        A `concurrent.futures.Executor` that examines the studies, in place of this machine's processes. Its
        workers must see the files under the same paths.
    **options
        The command's options with `_` for `-`, except `out` and `format`. None takes the default. A
        repeatable one takes a list. `labels`, `submission_labels`, `min`, `max`, `accept`, `margin` and
        `threshold` also take a mapping. Lengths are in mm.

    Returns
    -------
    Results
        A bad prediction raises nothing: it is a row of `findings`, and `ok` is false.

    Raises
    ------
    UsageError
        An argument cannot be used.
    UnusableReferenceError
        The reference is damaged, ambiguous or empty.
    ResultsError
        The baseline is damaged or not comparable.
    """
    parsed = parse_options("score", **options)
    scored = score_runs(submissions, reference, parsed, _workplace(parsed, executor))
    return Results(drawn(scored, parsed), scored.notes)


@with_keywords("measure")
def measure(runs: RunPaths, *, executor: Executor | None = None, **options: Any) -> Results:
    """Measure runs that have no reference and order their patients for review, as the command does.

    Parameters
    ----------
    runs
        A path, a list of paths, or a mapping from names to paths.
    executor
        As for `score`.
    **options
        The command's options, as for `score`.

    Returns
    -------
    Results
        With `patients`, `measures` and `review`. A bad file raises nothing: it is a row of `findings`.

    Raises
    ------
    UsageError
        An argument cannot be used.
    ResultsError
        The baseline is damaged, or is no result of `measure`.
    """

    parsed = parse_options("measure", **options)
    measured = measure_runs(runs, parsed, _workplace(parsed, executor))
    return Results(drawn(measured, parsed), measured.notes)


def _workplace(options: Options, executor: Executor | None) -> Workplace:
    if executor is not None and options.work.scheduler:
        raise UsageError("executor and scheduler both say where to work: pass one.")
    if not (executor is None or isinstance(executor, Executor)):
        advice = " Of a Dask client, pass client.get_executor()." * hasattr(executor, "get_executor")
        raise UsageError(
            f"executor takes a concurrent.futures.Executor, not {type(executor).__name__}.{advice}"
        )
    return Workplace(options.work.jobs, executor=executor)


def drawn(scored: Outcome, options: Options) -> ResultFiles:
    """The results as they are saved, with the report and the figures if they are asked for."""
    finish = partial(with_report, options)
    return (run_apart(finish, scored) if options.analysis.draws else finish(scored)).files


def load_results(folder: PathLike) -> Results:
    """Open what a command or `Results.save` wrote, in this release or an earlier one.

    Parameters
    ----------
    folder
        The results folder, which holds `manifest.json`.

    Returns
    -------
    Results
        Its tables.

    Raises
    ------
    ResultsError
        The folder is incomplete, was changed, or has a newer format.
    """
    return Results(*load_corrected(Path(folder)))


def save_labels(array: ArrayLike, path: PathLike, like: PathLike) -> None:
    """Save a prediction as uint8 NIfTI, with the grid of its image.

    Parameters
    ----------
    array
        Labels, indexed x, y, z as nibabel gives them. Transpose one from SimpleITK with `.T`.
    path
        The `.nii.gz` or `.nii` to write. Its folder is made if need be.
    like
        The image whose voxel size and position the file takes.

    Raises
    ------
    UsageError
        The array has another shape than the image, or values other than whole numbers from 0 to 255.
    """
    write_like(array, Path(path), Path(like))
