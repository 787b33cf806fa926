"""The NAME=NUMBER of --min, --max and --margin."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from acdc_score.errors import UsageError
from acdc_score.model.cases import ALL, HEART, PHASES, SINGLE
from acdc_score.model.measures import MEASURES
from acdc_score.model.metrics import METRICS, GeometricMean
from acdc_score.model.text import finite_number
from acdc_score.options.checks import texts

STATISTICS = ("corr", "bias", "abs_bias", "std", "mae", "loa_low", "loa_high", "within_5", "icc")
_PHASES = {phase.casefold(): phase for phase in (*PHASES, SINGLE, ALL)}


class ClinicalStatistic(NamedTuple):
    measure: str
    statistic: str

    def __str__(self) -> str:
        return ".".join(self)


class Limit(NamedTuple):
    quantity: GeometricMean | ClinicalStatistic
    number: float


def parse_limits(flag: str, value: Any) -> tuple[Limit, ...]:
    return tuple(_parse_limit(flag, text) for text in texts(flag, value))


def _parse_limit(flag: str, text: str) -> Limit:
    name, _, typed_number = text.partition("=")
    number = finite_number(typed_number)
    if number is None:
        raise UsageError(f"{flag} takes NAME=NUMBER, as in dice=0.9; got {text!r}.")
    if flag == "--margin" and number < 0:
        raise UsageError(f"A margin is 0 or more; got {text!r}.")
    metrics, statistics = _names_for(flag)
    first, *rest = name.strip().casefold().split(".")
    if first in MEASURES and len(rest) == 1 and rest[0] in statistics:
        if rest[0] != "within_5" or MEASURES[first].is_ejection_fraction:
            return Limit(ClinicalStatistic(first, rest[0]), number)
    elif first in metrics and all(rest):
        phase = _PHASES[rest.pop()] if rest and rest[-1] in _PHASES else ALL
        structure = ALL if rest in ([], [ALL]) else ".".join(rest).upper()
        return Limit(GeometricMean(first, structure, phase), number)
    raise unknown_name(flag, name.strip().casefold(), HEART)


def _names_for(flag: str) -> tuple[Sequence[str], Sequence[str]]:
    """A margin needs a mean over patients, and a direction in which it gets worse."""
    if flag == "--margin":
        return [name for name, metric in METRICS.items() if metric.better], ("mae",)
    return list(METRICS), STATISTICS


def unknown_name(flag: str, name: str, structures: Sequence[str]) -> UsageError:
    metrics, statistics = _names_for(flag)
    return UsageError(
        f"{flag} does not know the name {name!r}. "
        "A name is METRIC[.STRUCTURE][.PHASE] or MEASURE.STATISTIC.\n"
        f"METRIC: {', '.join(metrics)}\n"
        f"STRUCTURE: {', '.join(structures).lower()}\n"
        f"PHASE: {', '.join(PHASES).lower()}\n"
        f"MEASURE: {', '.join(MEASURES)}\n"
        f"STATISTIC: {', '.join(statistics).replace('within_5', 'within_5 (of lv_ef and rv_ef)')}"
    )
