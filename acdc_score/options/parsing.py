"""From keywords to `Options`. The command and the library both come through here."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import fields

from acdc_score.errors import UsageError, require_extra
from acdc_score.options import steps
from acdc_score.structs import Struct, replace


class Options(Struct, frozen=True):
    """All options, in a part for each step of the work. The parts' docstrings head the panels of --help."""

    tables: steps.TableOptions
    cases: steps.CaseOptions
    reading: steps.ReadingOptions
    metrics: steps.MetricOptions
    gates: steps.GateOptions
    statistics: steps.StatisticOptions
    analysis: steps.AnalysisOptions
    classes: steps.ClassOptions
    work: steps.WorkOptions


class _UnknownKeyword(UsageError, TypeError):
    """Also what Python itself would raise."""


class Declared(Struct, frozen=True):
    """One option, with the step that it belongs to and its panel in the help."""

    name: str
    step: str
    panel: str
    declaration: steps.Declaration
    typed_as: Any  # on the command line

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


_STEPS: dict[str, Any] = {step.name: step.type for step in fields(Options)}
# By a field's type. Any other is typed as text.
_TYPED_AS: dict[Any, type] = {bool: bool, bool | None: bool, int: int, int | None: int, float: float}


def _declared() -> Iterator[Declared]:
    for step, kind in _STEPS.items():
        for option in fields(kind):
            if isinstance(declaration := option.default_factory, steps.Declaration):
                panel = "Options" if option.name in steps.BASIC_OPTIONS else kind.__doc__
                typed_as = list[str] if declaration.is_repeatable else _TYPED_AS.get(option.type, str)
                yield Declared(option.name, step, panel, declaration, typed_as)


_DECLARED = {option.name: option for option in _declared()}


def options_taken_by(taker: str) -> Iterator[Declared]:
    """The options of one command or function, in the order of the help."""
    return (option for option in _DECLARED.values() if taker in option.declaration.takers.split())


def flags_given(options: Options, taker: str) -> dict[str, str]:
    """By name, the flag of each of a command's options that has not its default."""
    declared = options_taken_by(taker)
    return {
        each.name: each.flag
        for each in declared
        if getattr(getattr(options, each.step), each.name) != each.declaration.default
    }


def parse_options(taker: str, /, **keywords: Any) -> Options:
    """Checks the keywords of one command or function. One that is None takes its default."""
    if unknown := keywords.keys() - {option.name for option in options_taken_by(taker)}:
        raise _UnknownKeyword(f"{taker}() got an unexpected keyword argument {min(unknown)!r}")
    values: dict[str, dict[str, Any]] = {step: {} for step in _STEPS}
    for name, value in keywords.items():
        if value is not None:
            option = _DECLARED[name]
            values[option.step][name] = option.declaration.check(option.flag, value)
    options = Options(**{step: kind(**values[step]) for step, kind in _STEPS.items()})
    _refuse_contradictions(options)
    if names := options.metrics.of_probabilities:
        if taker == "agreement":
            raise UsageError(f"{names[0]} judges probabilities against a reference. Use score.")
        options = replace(options, reading=replace(options.reading, seeks_probabilities=True))
    if taker == "agreement" and (measures := options.metrics.ranked_measures):
        raise UsageError(
            f"agreement ranks nothing, and shows {measures[0]} anyway. Leave it out of --metrics."
        )
    if options.analysis.draws:
        flag = "--report" if options.analysis.report else "--figures"
        require_extra(flag, "report", "jinja2", "matplotlib")
    if options.work.scheduler:
        require_extra("--scheduler", "cluster", "distributed")
    if "hd_mesh_mm" in options.metrics.computed:
        require_extra("--also hd_mesh_mm", "mesh", "igl", "skimage")
    return options


def _refuse_contradictions(options: Options) -> None:
    if options.cases.subset and options.cases.common:
        raise UsageError(
            "--subset scores each run on its own patients and --common on shared ones: choose one."
        )
    if options.gates.margin and not options.gates.baseline:
        raise UsageError("--margin says how much worse than a baseline is too much: add --baseline RESULTS.")
    # With this group, the reference's names may yet say which structures there are.
    if "<structure>" not in (options.cases.reference_pattern or ""):
        require_same_structures(options.reading)


def require_same_structures(reading: steps.ReadingOptions) -> None:
    """Raises `UsageError` unless --submission-labels names just the structures of the reference."""
    submitted, expected = reading.submission_labels, reading.reference_labels.structures
    if submitted and set(submitted.structures) != set(expected):
        raise UsageError(
            f"--submission-labels names {', '.join(submitted.structures)}, but the reference's structures "
            f"are {', '.join(expected)}. Both need the same. --labels sets the reference's, and leaves "
            "values out as in lv=3,background=1+2."
        )
