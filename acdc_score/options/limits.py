"""The NAME=NUMBER of --min, --max, --accept, --margin and --threshold."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from acdc_score.core.keys import ALL, HEART, PHASES, SINGLE
from acdc_score.core.measures import MEASURES, volume_name
from acdc_score.core.metrics import METRICS, GeometricMean
from acdc_score.core.text import finite_number
from acdc_score.errors import UsageError
from acdc_score.options.checks import texts
from acdc_score.options.quantities import ClinicalStatistic, Mean, Quantity, WorstPatient

STATISTICS = ("corr", "bias", "abs_bias", "std", "mae", "loa_low", "loa_high", "within_5", "icc")
_EVERY_MEASURE = f"{', '.join(MEASURES)}, and with no phase STRUCTURE_volume"
_PHASES = {phase.casefold(): phase for phase in (*PHASES, SINGLE, ALL)}


class Limit(NamedTuple):
    """One NAME=NUMBER of a gate, such as --min dice=0.9."""

    quantity: Quantity
    number: float


def parse_limits(flag: str, value: Any) -> tuple[Limit, ...]:
    return tuple(_parse_limit(flag, text) for text in texts(flag, value))


def parse_thresholds(flag: str, value: Any) -> tuple[tuple[str, float], ...]:
    """The (measure, threshold) pairs of --threshold."""
    thresholds = tuple(_name_and_number(flag, text, "rv_ef=45") for text in texts(flag, value))
    if unknown := [name for name, _ in thresholds if not _could_be_measure(name)]:
        raise UsageError(f"{flag} does not know the measure {unknown[0]!r}. It takes: {_EVERY_MEASURE}.")
    return thresholds


def _name_and_number(flag: str, text: str, example: str) -> tuple[str, float]:
    name, _, typed_number = text.partition("=")
    if (number := finite_number(typed_number)) is None:
        raise UsageError(f"{flag} takes NAME=NUMBER, as in {example}; got {text!r}.")
    return name.strip().casefold(), number


def _could_be_measure(name: str) -> bool:
    """Whether the name is a measure's, or may be a structure's volume: the structures are not known yet."""
    return name in MEASURES or name.endswith(volume_name(""))


def _parse_limit(flag: str, text: str) -> Limit:
    name, number = _name_and_number(flag, text, "lv_ef.bias=3" if flag == "--accept" else "dice=0.9")
    if flag == "--margin" and number < 0:
        raise UsageError(f"A margin is 0 or more; got {text!r}.")
    if flag == "--accept" and number <= 0:
        raise UsageError(f"A tolerance holds on both sides of 0, so it is more than 0; got {text!r}.")
    if flag == "--margin" and name.startswith("patient."):
        name = name.removeprefix("patient.")
        mean = _mean_named(flag, f"{name}.mae" if _could_be_measure(name) else name)
        return Limit(WorstPatient(mean), number)
    return Limit(_mean_named(flag, name), number)


def _mean_named(flag: str, name: str) -> Mean:
    metrics, statistics = _names_for(flag)
    first, *rest = name.split(".")
    if _could_be_measure(first) and len(rest) == 1 and rest[0] in statistics:
        if rest[0] != "within_5" or (first in MEASURES and MEASURES[first].is_ejection_fraction):
            return ClinicalStatistic(first, rest[0])
    elif first in metrics and all(rest):
        phase = _PHASES[rest.pop()] if rest and rest[-1] in _PHASES else ALL
        structure = ALL if rest in ([], [ALL]) else ".".join(rest).upper()
        return GeometricMean(first, structure, phase)
    raise unknown_name(flag, name, HEART)


def _names_for(flag: str) -> tuple[Sequence[str], Sequence[str]]:
    """The metrics and statistics that a gate's flag takes. A margin needs a mean that can get worse."""
    if flag == "--margin":
        return [name for name, metric in METRICS.items() if metric.better], ("mae",)
    return ((), ("bias", "loa", "mae")) if flag == "--accept" else (list(METRICS), STATISTICS)


def unknown_name(flag: str, name: str, structures: Sequence[str]) -> UsageError:
    """The error for a name that a gate does not know. It lists the names that this flag takes."""
    metrics, statistics = _names_for(flag)
    forms = "METRIC[.STRUCTURE][.PHASE] or " if metrics else ""
    lines = [f"{flag} does not know the name {name!r}. A name is {forms}MEASURE.STATISTIC."]
    if flag == "--margin":
        lines += ["For the worst patient, it is patient.METRIC or patient.MEASURE."]
    if metrics:
        lines += [f"METRIC: {', '.join(metrics)}", f"STRUCTURE: {', '.join(structures).lower()}"]
        lines += [f"PHASE: {', '.join(PHASES).lower()}"]
    listed = ", ".join(statistics).replace("within_5", "within_5 (of an ejection fraction)")
    return UsageError("\n".join([*lines, f"MEASURE: {_EVERY_MEASURE}", f"STATISTIC: {listed}"]))
