"""The library's functions."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from acdc_score.jobs.load import load_corrected
from acdc_score.jobs.save_labels import write_like
from acdc_score.jobs.score import score_runs
from acdc_score.library.results import Results
from acdc_score.model.outcome import Outcome, ResultFiles
from acdc_score.options.parsing import Options, options_taken_by, parse_options
from acdc_score.pairing.arguments import PathLike, RunPaths
from acdc_score.parallel import run_apart
from acdc_score.views.report import with_report

_Function = TypeVar("_Function", bound=Callable[..., Any])


def with_keywords(taker: str) -> Callable[[_Function], _Function]:
    """Shows the options in place of `**options`, for `help` and for editors."""

    def described(function: _Function) -> _Function:
        signature, only = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
        keywords = (
            inspect.Parameter(option.name, only, default=False if option.default is False else None)
            for option in options_taken_by(taker)
        )
        parameters = [*list(signature.parameters.values())[:-1], *keywords]
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return function

    return described


@with_keywords("score")
def score(submissions: RunPaths, reference: PathLike, **options: Any) -> Results:
    """Score one run, a list of runs, or a mapping from names to runs.

    Each keyword is the command's option of that name, and None takes its default. A bad prediction raises
    nothing: it is a row of `findings`, and `ok` is false. Wrong arguments raise `UsageError`, a reference
    that cannot be used `UnusableReferenceError`, and a baseline that cannot `ResultsError`.
    """
    parsed = parse_options("score", **options)
    scored = score_runs(submissions, reference, parsed)
    return Results(drawn(scored, parsed), scored.notes)


def drawn(scored: Outcome, options: Options) -> ResultFiles:
    """With the report and the figures, if they are asked for."""
    return (run_apart(partial(with_report, options), scored) if options.analysis.draws else scored).results


def load_results(folder: PathLike) -> Results:
    """Open a results folder. Raises `ResultsError` if it is incomplete, changed or of a newer format."""
    return Results(*load_corrected(Path(folder)))


def save_labels(array: ArrayLike, path: PathLike, like: PathLike) -> None:
    """Save labels as uint8 NIfTI with the grid of the image `like`. The array is x, y, z, as in nibabel.

    Raises `UsageError` for another shape than the image's, or values other than whole numbers up to 255.
    """
    write_like(array, Path(path), Path(like))
